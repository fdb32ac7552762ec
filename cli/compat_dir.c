/* flexor compat-dir: the folder of the libtensorflow replacement, found from where the command itself is. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

int compat_dir_command(const request *asked) {
    /* In a build folder or the wheel, and under an installed prefix. */
    static const char *const places[] = {"compat", INSTALLED_COMPAT, NULL};
    char *own_folder = realpath("/proc/self/exe", NULL);
    if (!own_folder)
        quit(EXIT_FAULT, "cannot find the command's own file: %m");
    *strrchr(own_folder, '/') = 0;
    for (const char *const *place = places; *place; place++) {
        if (access(formatted("%s/%s/libtensorflow.so.2", own_folder, *place), F_OK))
            continue;
        char *folder = have(realpath(formatted("%s/%s", own_folder, *place), NULL));
        if (asked->json)
            print_json(json_pack("{so}", "folder", json_text(folder)));
        else
            puts(folder);
        free(folder);
        free(own_folder);
        return 0;
    }
    quit(EXIT_FAULT, "libtensorflow.so.2 is in neither '%s/%s' nor '%s/%s'", own_folder, places[0], own_folder,
         places[1]);
}
