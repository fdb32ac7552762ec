#include "front/ports.h"

#include <string.h>

static bool same_tensor_name(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    return *a == *b || (!*a && !strcmp(b, ":0")) || (!*b && !strcmp(a, ":0"));
}

int fx_find_port(const fx_ports *ports, const char *name) {
    int near = -1;
    for (int i = 0; i < ports->count; i++) {
        const fx_port *port = &ports->items[i];
        if (!strcmp(port->name, name))
            return i;
        if (near < 0 && (same_tensor_name(port->name, name) || (port->alias && !strcmp(port->alias, name))))
            near = i;
    }
    return near;
}

fx_text fx_port_names(const fx_ports *ports) {
    fx_text text = {0};
    for (int i = 0; i < ports->count; i++)
        fx_text_add_item(&text, ports->items[i].name);
    if (!ports->count)
        fx_text_add(&text, "(none)");
    return text;
}

fx_names fx_copy_names(fx_arena *arena, fx_names names) {
    const char **items = names.items ? FX_NEW(arena, const char *, names.count) : NULL;
    for (size_t i = 0; items && i < names.count; i++)
        items[i] = fx_arena_format(arena, "%s", names.items[i]);
    return (fx_names){names.count, items};
}
