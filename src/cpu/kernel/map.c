#include "cpu/kernel/map.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/threads.h"
#include "cpu/kernel/copy.h"
#include "cpu/kernel/special.h"

enum { TILE_BYTES = 2048, REGISTERS = FX_MAP_INPUTS + FX_MAP_TEMPORARIES, WIDEST_VECTOR = 16 };

fx_loop fx_map_loop(fx_function function, fx_dtype dtype) {
    fx_loop loop = fx_chosen_kernels()->loop(function, dtype);
    return loop ? loop : fx_special_loop(function, dtype);
}

void fx_map_bind(fx_map_program *program, fx_instruction *code, const fx_expression *expression) {
    if (program->code)
        return;
    fx_dtype dtypes[REGISTERS] = {0};
    uint16_t homes[FX_MAP_INPUTS + FX_MAP_LENGTH] = {0}; /* the register of each operand */
    *program = (fx_map_program){.code = code, .length = expression->length, .input_count = expression->input_count};
    for (int i = 0; i < expression->input_count; i++) {
        homes[i] = (uint16_t)i;
        dtypes[i] = expression->input_dtypes[i];
        program->input_sizes[i] = fx_dtype_sizes[dtypes[i]];
        program->widest = (uint8_t)fx_max(program->widest, program->input_sizes[i]);
    }
    for (int n = 0; n < expression->length; n++) {
        const fx_term *term = &expression->terms[n];
        uint32_t busy = (1U << FX_MAP_INPUTS) - 1;
        for (uint32_t live = fx_live_terms(expression, n); live; live &= live - 1)
            busy |= 1U << homes[FX_MAP_INPUTS + __builtin_ctz(live)];
        for (int k = 0; k < 3; k++)
            code[n].operands[k] = homes[term->operands[fx_min(k, fx_function_arity(term->function) - 1)]];
        const fx_dtype from = dtypes[code[n].operands[2]];
        code[n].loop = term->function == FX_CAST ? fx_chosen_kernels()->cast(from, term->dtype)
                                                 : fx_map_loop(term->function, from);
        code[n].target = homes[FX_MAP_INPUTS + n] = (uint16_t)__builtin_ctz(~busy);
        dtypes[code[n].target] = term->dtype;
        program->result_size = fx_dtype_sizes[term->dtype];
        program->widest = (uint8_t)fx_max(program->widest, program->result_size);
    }
}

void fx_map_plan(fx_map_layout *layout, const fx_shape *result, int count, const fx_shape *const *inputs) {
    layout->rank = 0;
    memset(layout->repeats, 0, sizeof layout->repeats);
    unsigned previous = 0;
    for (int axis = 0; axis < result->rank; axis++) {
        if (result->dims[axis] == 1)
            continue;
        unsigned repeated = 0;
        for (int i = 0; i < count; i++) {
            int own = axis - (result->rank - inputs[i]->rank);
            repeated |= (unsigned)(own < 0 || inputs[i]->dims[own] == 1) << i;
        }
        if (layout->rank && repeated == previous) {
            layout->dims[layout->rank - 1] *= result->dims[axis];
            continue;
        }
        for (int i = 0; repeated >> i; i++)
            layout->repeats[i] |= (uint16_t)((repeated >> i & 1) << layout->rank);
        layout->dims[layout->rank++] = result->dims[axis];
        previous = repeated;
    }
}

/* After how many elements of the result a broadcast input starts over. */
static int64_t period_of(const fx_map_layout *layout, unsigned repeats) {
    int64_t period = 1;
    for (int axis = __builtin_ctz(~repeats); axis < layout->rank; axis++)
        period *= layout->dims[axis];
    return period;
}

/* The elements of a broadcast input that go with `count` of the result from `begin` on: where they lie if they are
 * contiguous, else written to the tile. */
static const void *spread(const fx_map_layout *layout, unsigned repeats, const char *data, size_t size, int64_t begin,
                          int64_t count, char *tile) {
    const int last = layout->rank - 1;
    int64_t position[FX_MAX_RANK] = {0}, strides[FX_MAX_RANK] = {0}, offset = 0, stride = (int64_t)size;
    for (int axis = last; axis >= 0; axis--) {
        bool repeated = repeats >> axis & 1;
        position[axis] = begin < layout->dims[axis] ? begin : begin % layout->dims[axis];
        begin = begin < layout->dims[axis] ? 0 : begin / layout->dims[axis];
        strides[axis] = repeated ? 0 : stride;
        stride *= repeated ? 1 : layout->dims[axis];
        offset += position[axis] * strides[axis];
    }
    for (int64_t done = 0, run; done < count; done += run) {
        run = fx_min(layout->dims[last] - position[last], count - done);
        if (!strides[last])
            fx_fill(tile + (size_t)done * size, data + offset, size, run);
        else if (run == count)
            return data + offset;
        else
            fx_copy_bytes(tile + (size_t)done * size, data + offset, (size_t)run * size);
        offset -= position[last] * strides[last];
        position[last] = 0;
        for (int axis = last - 1; axis >= 0; axis--) {
            offset += strides[axis];
            if (++position[axis] < layout->dims[axis])
                break;
            offset -= position[axis] * strides[axis];
            position[axis] = 0;
        }
    }
    return tile;
}

/* A tile that is a whole number of an input's periods holds the same elements of it every time, so a scalar or a bias
 * is spread only once. Returns the tile's length, and a bit for each such input. */
static int64_t choose_tile(const fx_map_job *job, unsigned broadcast, int64_t most, unsigned *steady) {
    int64_t longest = 1;
    for (int i = 0; i < job->program->input_count; i++) {
        int64_t period = broadcast >> i & 1 ? period_of(job->layout, job->layout->repeats[i]) : INT64_MAX;
        if (period <= most) {
            longest = fx_max(longest, period); /* a multiple of the shorter ones */
            *steady |= 1U << i;
        }
    }
    int64_t whole_vectors = longest * WIDEST_VECTOR / fx_min(longest & -longest, WIDEST_VECTOR);
    int64_t unit = whole_vectors <= most ? whole_vectors : longest;
    return most / unit * unit;
}

typedef struct {
    _Alignas(FX_ALIGNMENT) char memory[REGISTERS][TILE_BYTES + FX_ALIGNMENT]; /* staggered across the cache's sets */
    const void *registers[REGISTERS];
} map_tiles;

/* Only the inputs that have a bit in `fresh` are looked up anew. The result of the instructions that are skipped is
 * where the output is. */
__attribute__((always_inline)) static inline bool map_tile(const fx_map_job *job, map_tiles *tiles, int skipped,
                                                           uint32_t fresh, int64_t begin, int64_t count) {
    const fx_map_program *program = job->program;
    const void **registers = tiles->registers;
    char *out = (char *)job->out + (size_t)begin * program->result_size;
    for (int i = 0; i < program->input_count; i++) {
        size_t size = program->input_sizes[i];
        if (!job->layout->repeats[i])
            registers[i] = (const char *)job->inputs[i] + (size_t)begin * size;
        else if (fresh >> i & 1)
            registers[i] =
                spread(job->layout, job->layout->repeats[i], job->inputs[i], size, begin, count, tiles->memory[i]);
    }
    if (skipped)
        registers[program->code[skipped - 1].target] = out;
    const fx_instruction *last = program->code + program->length - 1;
    for (const fx_instruction *step = program->code + skipped; step <= last; step++) {
        void *target = step == last ? out : tiles->memory[step->target];
        const uint16_t *from = step->operands;
        if (!step->loop(target, registers[from[0]], registers[from[1]], registers[from[2]], count))
            return false;
        registers[step->target] = target;
    }
    return true;
}

__attribute__((noinline)) static bool map_range(const fx_map_job *job, int skipped, uint32_t read, int64_t begin,
                                                int64_t end) {
    map_tiles tiles;
    const fx_map_program *program = job->program;
    unsigned steady = 0, broadcast = 0;
    for (int i = 0; i < program->input_count; i++)
        broadcast |= job->layout->repeats[i] ? read & 1U << i : 0;
    int64_t tile = TILE_BYTES >> __builtin_ctz(program->widest);
    if (!broadcast && program->length - skipped == 1)
        tile = end - begin;
    else if (end - begin > tile)
        tile = choose_tile(job, broadcast, tile, &steady);
    for (; begin < end; begin += tile, broadcast &= ~steady)
        if (!map_tile(job, &tiles, skipped, broadcast, begin, fx_min(tile, end - begin)))
            return false;
    return true;
}

bool fx_map_range(const fx_map_job *job, int64_t begin, int64_t end) {
    return map_range(job, 0, UINT32_MAX, begin, end);
}

/* A bit for each register that the instructions from `first` on read before they write it. */
static uint32_t registers_read(const fx_map_program *program, int first) {
    uint32_t read = 0;
    for (int n = program->length - 1; n >= first; n--) {
        read &= ~(1U << program->code[n].target);
        for (int k = 0; k < 3; k++)
            read |= 1U << program->code[n].operands[k];
    }
    return read;
}

/* Whether a broadcast input is one whole row. */
static bool is_row(const fx_map_layout *layout, unsigned repeats, int64_t stride) {
    return !(repeats & (repeats + 1)) && period_of(layout, repeats) == stride;
}

int fx_map_addends(const fx_map_job *job, int64_t stride, int most, fx_addend *addends) {
    const fx_map_program *program = job->program;
    const fx_loop add = fx_chosen_kernels()->loop(FX_ADD, FX_FLOAT32);
    int count = 0;
    for (uint16_t sum = 0; count < most && count < program->length; sum = program->code[count++].target) {
        const fx_instruction *step = &program->code[count];
        const uint16_t other = step->operands[step->operands[0] == sum];
        if (step->loop != add || step->operands[step->operands[0] != sum] != sum || !other || other >= FX_MAP_INPUTS)
            break;
        const unsigned repeats = job->layout->repeats[other];
        const bool sum_is_kept = sum != step->target && registers_read(program, count + 1) >> sum & 1;
        if (sum_is_kept || (repeats && !is_row(job->layout, repeats, stride)))
            break;
        addends[count] = (fx_addend){job->inputs[other], repeats ? 0 : stride};
    }
    return count;
}

/* Neither this nor map_range is inlined, so that the stack never holds two sets of tiles. */
__attribute__((noinline)) static void map_rows(const fx_map_job *job, int skipped, uint32_t read, int64_t begin,
                                               int64_t rows, int64_t columns, int64_t stride) {
    const fx_map_program *program = job->program;
    map_tiles tiles;
    unsigned steady = 0; /* these are the same in each row */
    for (int i = 0; i < program->input_count; i++)
        if (job->layout->repeats[i] && read >> i & 1)
            steady |= (unsigned)(stride % period_of(job->layout, job->layout->repeats[i]) == 0) << i;
    const int64_t most = TILE_BYTES >> __builtin_ctz(program->widest);
    for (int64_t column = 0; column < columns; column += most)
        for (int64_t row = 0; row < rows; row++)
            map_tile(job, &tiles, skipped, row ? read & ~steady : read, begin + row * stride + column,
                     fx_min(most, columns - column));
}

void fx_map_block(const fx_map_job *job, int skipped, int64_t begin, int64_t rows, int64_t columns, int64_t stride) {
    const uint32_t read = registers_read(job->program, skipped);
    if (columns == stride || rows == 1)
        map_range(job, skipped, read, begin, begin + rows * columns);
    else
        map_rows(job, skipped, read, begin, rows, columns, stride);
}

typedef struct {
    const fx_map_job *job;
    atomic_bool failed;
} shared_job;

static void map_part(void *context, int64_t begin, int64_t end) {
    shared_job *shared = context;
    if (!fx_map_range(shared->job, begin, end))
        shared->failed = true;
}

bool fx_map_run(const fx_map_job *job, int64_t count, int threads) {
    int64_t cost = (int64_t)job->program->widest * (job->program->length + 1);
    if (count < FX_TASK_COST / cost)
        return fx_map_range(job, 0, count);
    shared_job shared = {job, false};
    fx_parallel_ranges(threads, count, cost, map_part, &shared);
    return !shared.failed;
}

bool fx_convert(void *out, fx_dtype to, const void *in, fx_dtype from, int64_t count) {
    fx_instruction code[3];
    fx_map_program program = {code, 0, 1, {fx_dtype_sizes[from]}, fx_dtype_sizes[to], sizeof(fx_string)};
    uint16_t source = 0;
    for (fx_dtype at = from; at != to; at = fx_cast_step(at, to)) {
        fx_loop loop = fx_chosen_kernels()->cast(at, fx_cast_step(at, to));
        if (!loop)
            return false;
        uint16_t target = (uint16_t)(FX_MAP_INPUTS + program.length);
        code[program.length++] = (fx_instruction){loop, {source, source, source}, target};
        source = target;
    }
    if (from == to && count)
        memcpy(out, in, (size_t)count * fx_dtype_sizes[to]);
    return from == to || fx_map_range(&(fx_map_job){&program, &(fx_map_layout){0}, {in}, out}, 0, count);
}
