// The pair search: a counting sort into cells, and then a list for each home
// unit. Cells follow the box vectors, and those along the first are consecutive.

INLINE int species_of(IN(Setup) setup, int slot) {
    int s = 0;
    while (slot >= setup->species[s].first + setup->species[s].count)
        s++;
    return s;
}

INLINE int cell_count(IN(Setup) setup) { return setup->cells[0] * setup->cells[1] * setup->cells[2]; }

INLINE float in_cells(IN(Setup) setup, int d, float3 x) { return dot(xyz(setup->to_cells[d]), x) + setup->to_cells[d].w; }

// Wraps each unit into the box, and gives it a bin (species and cell) and a turn there.
KERNEL void count_bins(IN(Setup) setup, IN(Tag) tags, OUT(float4) x, OUT(float4) places, OUT(int) counts,
                       OUT(int2) turns, OUT(Status) status) {
    int slot = global_id();
    if (slot >= setup->slots)
        return;
    int s = species_of(setup, slot), cell = 0, sane = 1, wrapped = 0;
    float3 centre = xyz(x[slot]), wrap = make_float3(0.0f, 0.0f, 0.0f);
    for (int d = 2, axis = 9; d >= 0; d--, axis /= 3) {
        int n = setup->cells[d];
        float t = in_cells(setup, d, centre), boxes = floor(t / n);
        sane = sane && fabs(boxes) < 16.0f;
        if (setup->periodic[d] && boxes != 0.0f) {
            wrap = wrap - boxes * xyz(setup->shifts[NO_SHIFT + axis]);
            t -= boxes * n;
            wrapped = 1;
        }
        cell = cell * n + (sane ? clamp((int)t, 0, n - 1) : 0);
    }
    if (!sane) {
        status->blown_up = 1;
    } else if (wrapped) {
        for (int i = slot; i < setup->species[s].sites * setup->slots; i += setup->slots)
            x[i] = with_w(xyz(x[i]) + wrap, x[i].w);
        int origin = tags[slot].origin;
        places[origin] = with_w(xyz(places[origin]) + wrap, places[origin].w);
    }
    int bin = s * cell_count(setup) + cell;
    turns[slot] = make_int2(bin, atomic_inc(&counts[bin]));
}

// One work-group turns the counts into each bin's first slot, four at a time.
KERNEL void sum_bins(IN(Setup) setup, IN(int4) counts, OUT(int4) starts) {
    SHARED int sums[GROUP_SIZE];
    int fours = setup->species_count * cell_count(setup) / 4 + 1, each = (fours + GROUP_SIZE - 1) / GROUP_SIZE;
    int first = local_id() * each, end = min(first + each, fours), sum = 0;
#pragma unroll 8
    for (int i = first; i < end; i++) {
        int4 c = counts[i];
        sum += c.x + c.y + c.z + c.w;
    }
    sums[local_id()] = sum;
    synchronize();
    sum = 0;
    for (int i = 0; i < local_id(); i++)
        sum += sums[i];
#pragma unroll 8
    for (int i = first; i < end; i++) {
        int4 c = counts[i];
        starts[i] = make_int4(sum, sum + c.x, sum + c.x + c.y, sum + c.x + c.y + c.z);
        sum += c.x + c.y + c.z + c.w;
    }
}

// Lists each bin's slots, and clears the counts for the next search.
KERNEL void fill_bins(IN(Setup) setup, IN(int2) turns, IN(int) starts, OUT(int) members, OUT(int) counts) {
    int slot = global_id();
    if (slot >= setup->slots)
        return;
    int2 turn = turns[slot];
    members[starts[turn.x] + turn.y] = slot;
    if (turn.y == 0)
        counts[turn.x] = 0;
}

// Moves each unit to its new slot. Within a bin the old order stays, not that of
// the atomic turns, so that a run can be repeated bit for bit.
KERNEL void arrange(IN(Setup) setup, IN(Status) status, IN(int2) turns, IN(int) starts, IN(int) members,
                    IN(float4) x, IN(float4) v, IN(Tag) tags,
                    OUT(float4) new_x, OUT(float4) new_v, OUT(Tag) new_tags, OUT(float4) places) {
    int slot = global_id(), slots = setup->slots;
    if (slot >= slots || status->blown_up)
        return;
    int bin = turns[slot].x, to = starts[bin];
    for (int m = starts[bin]; m < starts[bin + 1]; m++)
        to += members[m] < slot;
    for (int site = 0; site < setup->species[bin / cell_count(setup)].sites; site++) {
        new_x[site * slots + to] = x[site * slots + slot];
        new_v[site * slots + to] = v[site * slots + slot];
    }
    new_tags[to] = tags[slot];
    places[tags[slot].origin].w = as_float(to);
}

// A list being written. It goes to memory four entries at a time, and past its
// capacity it is only counted.
typedef struct {
    uint4 last;
    int length;
} Writer;

INLINE void append(Writer *w, OUT(uint4) list, int capacity, uint entry) {
    w->last = make_uint4(w->last.y, w->last.z, w->last.w, entry);
    w->length++;
    if ((w->length & 3) == 0 && w->length <= capacity)
        list[(w->length >> 2) - 1] = w->last;
}

INLINE int is_excluded(IN(int) offsets, int first, int end, int offset) {
    while (first < end && offsets[first] < offset)
        first++;
    return first < end && offsets[first] == offset;
}

// image says which box a cell lies in: -1, 0 or 1.
INLINE int image(int cell, int n) { return (cell >= n) - (cell < 0); }

// Lists all partners of each home unit, species after species; ends has the end
// of each run. A pair thus stands in two lists, and a force has one writer.
KERNEL void search(IN(Setup) setup, IN(Kind) kinds, IN(int) exclusions, IN(int) starts, IN(float4) x, IN(Tag) tags,
                   OUT(uint4) lists, OUT(int) ends, OUT(Status) status) {
    int slot = global_id();
    if (slot >= setup->slots || status->blown_up || !tags[slot].role)
        return;
    const int own = species_of(setup, slot), capacity = setup->capacity;
    const int nx = setup->cells[0], ny = setup->cells[1], nz = setup->cells[2];
    const Tag tag = tags[slot];
    const int first_exclusion = kinds[tag.kind].first_exclusion, end_exclusion = kinds[tag.kind + 1].first_exclusion;
    const float3 centre = xyz(x[slot]);
    OUT(uint4) list = lists + (size_t)slot * (capacity / 4);
    Writer w = {make_uint4(0u, 0u, 0u, 0u), 0};

    for (int s = 0; s < setup->species_count; s++) {
        const float radius = setup->cutoff + setup->species[own].radius + setup->species[s].radius + setup->buffer;
        const int may_exclude = s == own && setup->species[s].sites == 1 && first_exclusion < end_exclusion;
        int lo[3], hi[3];
#pragma unroll
        for (int d = 0; d < 3; d++) {
            float t = in_cells(setup, d, centre), reach = radius * setup->cells_per_nm[d] + 0.002f; // covers rounding
            int n = setup->cells[d], beyond = setup->periodic[d] * n;
            lo[d] = clamp((int)floor(t - reach), -beyond, n + beyond - 1);
            hi[d] = clamp((int)floor(t + reach), -beyond, n + beyond - 1);
        }
        for (int cz = lo[2]; cz <= hi[2]; cz++)
            for (int cy = lo[1]; cy <= hi[1]; cy++) {
                int iy = image(cy, ny), iz = image(cz, nz);
                int row = ((s * nz + cz - iz * nz) * ny + cy - iy * ny) * nx;
                for (int ix = image(lo[0], nx); ix <= image(hi[0], nx); ix++) {
                    uint shift = NO_SHIFT + ix + 3 * iy + 9 * iz;
                    float3 from = centre - xyz(setup->shifts[shift]);
                    int self = shift == NO_SHIFT ? slot : -1;
                    int end = starts[row + min(hi[0] - ix * nx + 1, nx)];
#pragma unroll 4
                    for (int j = starts[row + max(lo[0] - ix * nx, 0)]; j < end; j++) {
                        float3 d = xyz(x[j]) - from;
                        if (dot(d, d) < radius * radius && j != self) {
                            uint entry = j | shift << SLOT_BITS;
                            if (may_exclude && is_excluded(exclusions, first_exclusion, end_exclusion, tags[j].id - tag.id))
                                entry |= EXCLUDED;
                            append(&w, list, capacity, entry);
                        }
                    }
                }
            }
        ends[s * setup->slots + slot] = w.length;
    }
    while (w.length & 3)
        append(&w, list, capacity, 0u);
    if (w.length > capacity)
        atomic_max(&status->longest_list, w.length);
}
