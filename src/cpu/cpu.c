#include "cpu/cpu.h"

#include "cpu/kernel/map.h"

/* Each file of ops/ has a table of kernels that ends with {0}. The build lists those in kernel_tables.inc. */
#define TABLE(name) extern const fx_kernel name[];
#include "kernel_tables.inc"
#undef TABLE

static const fx_kernel *const tables[] = {
#define TABLE(name) name,
#include "kernel_tables.inc"
};

static const fx_kernel *kernel_for(const fx_op *op) {
    for (size_t i = 0; i < FX_COUNT(tables); i++)
        for (const fx_kernel *kernel = tables[i]; kernel->op; kernel++)
            if (kernel->op == op)
                return kernel;
    return NULL;
}

static void optimise(fx_graph *graph) {}

const fx_backend fx_cpu = {.name = "CPU", .kernel_for = kernel_for, .optimise = optimise, .convert = fx_convert};
