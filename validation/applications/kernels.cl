// Application kernels, written from descriptions of the benchmarks that were measured. Each has the benchmark's
// launch shape and pattern of accesses; cases.py gives the launches.
#define KERNEL kernel __attribute__((amdgpu_flat_work_group_size(1, 1024))) void
#define IN global const float *restrict
#define OUT global float *restrict
#define LX (int)__builtin_amdgcn_workitem_id_x()
#define LY (int)__builtin_amdgcn_workitem_id_y()
#define LZ (int)__builtin_amdgcn_workitem_id_z()
#define GX (int)__builtin_amdgcn_workgroup_id_x()
#define GY (int)__builtin_amdgcn_workgroup_id_y()
#define GZ (int)__builtin_amdgcn_workgroup_id_z()
#define X (GX * __builtin_amdgcn_workgroup_size_x() + LX)
#define Y (GY * __builtin_amdgcn_workgroup_size_y() + LY)
#define Z (GZ * __builtin_amdgcn_workgroup_size_z() + LZ)
#define BARRIER                                              \
    do {                                                     \
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"); \
        __builtin_amdgcn_s_barrier();                        \
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"); \
    } while (0)
#define ATOMIC(operation, address, value) \
    __scoped_atomic_fetch_##operation(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

KERNEL empty() {}

KERNEL count_up(global uint *counter, int steps) {
    while (steps-- > 0) ATOMIC(add, counter, 1);
}

KERNEL gups(global ulong *table, int size, int updates) {
    ulong seed = (X + 1) * 0xd1342543de82ef95;
    while (updates-- > 0) {
        seed = seed * 6364136223846793005 + 1442695040888963407;
        ATOMIC(xor, &table[(uint)(seed >> 32) % size], seed);
    }
}

KERNEL chains(OUT out, int operations) {
    float a = LX, b = a + 1, c = a + 2, d = a + 3;
    for (int done = 0; done < operations; done += 4)
        a = a * 0.999f + 0.001f, b = b * 0.999f + 0.001f, c = c * 0.999f + 0.001f, d = d * 0.999f + 0.001f;
    out[X] = a + b + c + d;
}

KERNEL transpose_direct(IN in, OUT out, int n) {
    int column = 32 * GX + LX, row = 32 * GY + LY;
    for (int step = 0; step < 32; step += 8)
        if (column < n && row + step < n) out[column * n + row + step] = in[(row + step) * n + column];
}

KERNEL transpose_padded(IN in, OUT out, int n) {
    local float tile[32][33];
    for (int step = 0; step < 32; step += 8)
        if (32 * GX + LX < n && 32 * GY + LY + step < n)
            tile[LY + step][LX] = in[(32 * GY + LY + step) * n + 32 * GX + LX];
    BARRIER;
    for (int step = 0; step < 32; step += 8)
        if (32 * GY + LX < n && 32 * GX + LY + step < n)
            out[(32 * GX + LY + step) * n + 32 * GY + LX] = tile[LX][LY + step];
}

KERNEL fir_local(IN in, OUT out, IN weights, int n, int taps) {
    local float copy[128];
    if (LX < taps) copy[LX] = weights[LX];
    BARRIER;
    if (X >= n) return;
    float sum = 0;
    for (int tap = 0; tap < taps; tap++)
        if (X >= tap) sum += copy[tap] * in[X - tap];
    out[X] = sum;
}

KERNEL gemm_tiled(IN a, IN b, OUT c, int n) {
    local float tile_a[16][16], tile_b[16][16];
    int row = 16 * GY + LY, column = 16 * GX + LX;
    float sum = 0;
    for (int depth = 0; depth < n; depth += 16) {
        tile_a[LY][LX] = row < n && depth + LX < n ? a[row * n + depth + LX] : 0;
        tile_b[LY][LX] = depth + LY < n && column < n ? b[(depth + LY) * n + column] : 0;
        BARRIER;
        for (int step = 0; step < 16; step++) sum += tile_a[LY][step] * tile_b[step][LX];
        BARRIER;
    }
    if (row < n && column < n) c[row * n + column] = 0.5f * c[row * n + column] + sum;
}

KERNEL gemm_direct(IN a, IN b, OUT c, int n) {
    int row = Y, column = X;
    if (row >= n || column >= n) return;
    float sum = 0;
    for (int depth = 0; depth < n; depth++) sum += a[row * n + depth] * b[depth * n + column];
    c[row * n + column] = sum;
}

KERNEL by_rows(IN matrix, IN in, OUT out, int rows, int columns) {
    int row = X;
    if (row >= rows) return;
    float sum = 0;
    for (int column = 0; column < columns; column++) sum += matrix[row * columns + column] * in[column];
    out[row] = sum;
}

KERNEL by_columns(IN matrix, IN in, OUT out, int rows, int columns) {
    int column = X;
    if (column >= columns) return;
    float sum = 0;
    for (int row = 0; row < rows; row++) sum += matrix[row * columns + column] * in[row];
    out[column] = sum;
}

// The pointers may alias, so every trip stores its sum.
KERNEL by_rows_in_memory(global float *matrix, global float *in, global float *out, int n) {
    int row = X;
    if (row < n)
        for (int column = 0; column < n; column++) out[row] += matrix[row * n + column] * in[column];
}

KERNEL by_columns_in_memory(global float *matrix, global float *in, global float *out, int n) {
    int column = X;
    if (column < n)
        for (int row = 0; row < n; row++) out[column] += matrix[row * n + column] * in[row];
}

KERNEL fdtd_ey(OUT ey, IN hz, int n) {
    int cell = Y * n + X;
    if (X >= n || Y >= n) return;
    if (Y == 0) ey[cell] = 1; else ey[cell] -= 0.5f * (hz[cell] - hz[cell - n]);
}

KERNEL fdtd_ex(OUT ex, IN hz, int n) {
    int cell = Y * n + X;
    if (X > 0 && X < n && Y < n) ex[cell] -= 0.5f * (hz[cell] - hz[cell - 1]);
}

KERNEL fdtd_hz(IN ex, IN ey, OUT hz, int n) {
    int cell = Y * n + X;
    if (X + 1 < n && Y + 1 < n) hz[cell] -= 0.7f * (ex[cell + 1] - ex[cell] + ey[cell + n] - ey[cell]);
}

KERNEL hotspot(IN in, OUT out, IN power, int n) {
    int cell = (Z * n + Y) * n + X;
    if (X >= n || Y >= n || Z >= n) return;
    float own = in[cell];
    float west = X > 0 ? in[cell - 1] : own, east = X + 1 < n ? in[cell + 1] : own;
    float north = Y > 0 ? in[cell - n] : own, south = Y + 1 < n ? in[cell + n] : own;
    float below = Z > 0 ? in[cell - n * n] : own, above = Z + 1 < n ? in[cell + n * n] : own;
    out[cell] = 0.3f * own + 0.1f * (west + east) + 0.11f * (north + south) + 0.12f * (below + above) + power[cell];
}

KERNEL stencil(IN in, OUT out, int n) {
    int cell = (GZ * n + Y) * n + X;
    if (X > 0 && X + 1 < n && Y > 0 && Y + 1 < n && GZ > 0 && GZ + 1 < n) {
        float around = in[cell - 1] + in[cell + 1] + in[cell - n] + in[cell + n] + in[cell - n * n] + in[cell + n * n];
        out[cell] = 0.4f * in[cell] + 0.1f * around;
    }
}

KERNEL relu(global float *in, global float *out, int n) {
    if (X < n) out[X] = in[X] > 0 ? in[X] : 0;
}

KERNEL transpose_blocks(global float4 *in, global float4 *out, int n) {
    local float4 tile[64 * 16];
    int quads = n / 4, across = (GX + GY) % (n / 64);
    for (int row = 0; row < 4; row++)
        tile[(4 * LY + row) * 16 + LX] = in[(64 * GX + 4 * LY + row) * quads + 16 * across + LX];
    BARRIER;
    float4 rows[4];
    for (int row = 0; row < 4; row++) rows[row] = tile[(4 * LX + row) * 16 + LY];
    for (int row = 0; row < 4; row++)
        out[(64 * across + 4 * LY + row) * quads + 16 * GX + LX] =
            (float4)(rows[0][row], rows[1][row], rows[2][row], rows[3][row]);
}

KERNEL fir_global(global float *in, global float *out, global float *weights, global float *history, uint taps) {
    float sum = 0;
    uint own = X;
    for (uint tap = 0; tap < taps; tap++)
        sum += weights[tap] * (own >= tap ? in[own - tap] : history[taps + own - tap]);
    out[own] = sum;
}

KERNEL gemm_blocks(global float4 *a, global float4 *b, global float4 *c, global float4 *shared, int n) {
    int quads = n / 4;
    float4 sums[4] = {0, 0, 0, 0};
    for (int depth = 0; depth < n / 32; depth++) {
        for (int row = 0; row < 4; row++)
            shared[(4 * LY + row) * 8 + LX] = a[(4 * LY + row) * quads + 8 * depth + LX];
        BARRIER;
        for (int trip = 0; trip < 8; trip++) {
            float4 left[4], right[4];
            for (int row = 0; row < 4; row++) {
                left[row] = shared[(4 * LY + row) * 8 + trip];
                right[row] = b[(32 * depth + 4 * trip + row) * quads + X];
            }
            for (int row = 0; row < 4; row++)
                for (int step = 0; step < 4; step++) sums[row] += left[row][step] * right[step];
        }
        BARRIER;
    }
    for (int row = 0; row < 4; row++) c[(4 * Y + row) * quads + X] = sums[row];
}

KERNEL shortest_paths(global uint *distance, global uint *via, int n, int pass) {
    uint detour = distance[Y * n + pass] + distance[pass * n + X];
    if (detour < distance[Y * n + X]) distance[Y * n + X] = detour, via[Y * n + X] = pass;
}

KERNEL bitonic(global uint *keys, int stage, int pass) {
    uint distance = 1 << (stage - pass), left = X % distance + X / distance * 2 * distance;
    uint a = keys[left], b = keys[left + distance];
    bool swaps = (a > b) != ((X >> stage) & 1);
    keys[left] = swaps ? b : a, keys[left + distance] = swaps ? a : b;
}

KERNEL pagerank(global uint *starts, global uint *columns, global float *values, global float *in, global float *out) {
    local volatile float parts[64];
    uint end = starts[GX + 1];
    parts[LX] = 0;
    for (uint at = starts[GX] + LX; at < end; at += 64) parts[LX] += values[at] * in[columns[at]];
    for (int half_ = 32; half_ > 0; half_ /= 2)
        if (LX < half_) parts[LX] += parts[LX + half_];
    if (LX == 0) out[GX] = parts[0];
}

static void align_cell(local int (*score)[65], local int (*match)[64], int row, int column) {
    int gap = __builtin_elementwise_max(score[row][column + 1], score[row + 1][column]) - 10;
    score[row + 1][column + 1] = __builtin_elementwise_max(score[row][column] + match[row][column], gap);
}

// The tiles of one diagonal, starting `diagonal` tiles down.
KERNEL align(global int *matches, global int *scores, int width, int diagonal) {
    local int score[65][65], match[64][64];
    int corner = 64 * ((diagonal - GX) * width + GX);
    if (LX == 0) score[0][0] = scores[corner];
    for (int row = 0; row < 64; row++) match[row][LX] = matches[corner + (row + 1) * width + 1 + LX];
    score[LX + 1][0] = scores[corner + (LX + 1) * width];
    score[0][LX + 1] = scores[corner + LX + 1];
    BARRIER;
    for (int step = 0; step < 64; step++) {
        if (LX <= step) align_cell(score, match, step - LX, LX);
        BARRIER;
    }
    for (int step = 62; step >= 0; step--) {
        if (LX <= step) align_cell(score, match, 63 - LX, 63 - step + LX);
        BARRIER;
    }
    for (int row = 0; row < 64; row++) scores[corner + (row + 1) * width + 1 + LX] = score[row + 1][LX + 1];
}

#ifdef BLOCK_X
// The pointers may alias, so after an item's first store its delays come by vector loads. Times of tiles show that.
kernel __attribute__((reqd_work_group_size(BLOCK_X, BLOCK_Y, 1))) void dedisperse(
    global const uchar *in, global float *out, global const float *delays) {
    int first_sample = GX * BLOCK_X * TILE_X + LX * (STRIDE_X ? 1 : TILE_X);
    int first_trial = GY * BLOCK_Y * TILE_Y + LY * (STRIDE_Y ? 1 : TILE_Y);
    for (int x = 0; x < TILE_X; x++)
        for (int y = 0; y < TILE_Y; y++) {
            uint sample = first_sample + x * (STRIDE_X ? BLOCK_X : 1), trial = first_trial + y * (STRIDE_Y ? BLOCK_Y : 1);
            if (sample >= 25000 || trial >= 2048) continue;
            float sum = 0;
            for (uint channel = 0; channel < 1536; channel++)
                sum += in[channel * 25650 + sample + (uint)(0.02f * trial * delays[channel])];
            out[trial * 25000 + sample] = sum;
        }
}
#endif
