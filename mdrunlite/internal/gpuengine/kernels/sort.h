// A counting sort of the units into cells. Cells follow the box vectors, and those
// along the first are consecutive.

INLINE int species_of(IN(Setup) setup, int slot) {
    int s = 0;
    while (slot >= setup->species[s].first + setup->species[s].count)
        s++;
    return s;
}

INLINE int cell_count(IN(Setup) setup) { return setup->cells[0] * setup->cells[1] * setup->cells[2]; }

// After the bins of all slots come, for each species, those of its exported and its
// interior movers.
INLINE int mover_bin(IN(Setup) setup, int bin, int role) {
    return bin + (setup->species_count + bin / cell_count(setup) + (role == INTERIOR)) * cell_count(setup);
}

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
#pragma unroll 1
        for (int i = slot; i < setup->species[s].sites * setup->slots; i += setup->slots)
            x[i] = with_w(xyz(x[i]) + wrap, x[i].w);
        int origin = tags[slot].origin;
        places[origin] = with_w(xyz(places[origin]) + wrap, places[origin].w);
    }
    int bin = s * cell_count(setup) + cell;
    turns[slot] = make_int2(bin, atomic_inc(&counts[bin]));
    if (setup->bin_sets > 1 && tags[slot].role)
        atomic_inc(&counts[mover_bin(setup, bin, tags[slot].role)]);
}

INLINE int sum4(int4 c) { return c.x + c.y + c.z + c.w; }

// Turns the counts into each bin's first slot, four at a time. Each work-group adds
// up all that comes before its own part, which costs less than a second launch.
KERNEL void sum_bins(IN(Setup) setup, IN(int4) counts, OUT(int4) starts, int items) {
    SHARED int earlier[GROUP_SIZE], own[GROUP_SIZE];
    int fours = setup->bin_sets * setup->species_count * cell_count(setup) / 4 + 1, each = (fours + items - 1) / items;
    int first = global_id() * each, end = min(first + each, fours), sum = 0;
#pragma unroll 16
    for (int i = local_id(); i < min(group_id() * GROUP_SIZE * each, fours); i += GROUP_SIZE)
        sum += sum4(counts[i]);
    earlier[local_id()] = sum;
    sum = 0;
#pragma unroll 4
    for (int i = first; i < end; i++)
        sum += sum4(counts[i]);
    own[local_id()] = sum;
    synchronize();
    sum = 0;
    for (int i = 0; i < GROUP_SIZE; i++)
        sum += earlier[i] + (i < local_id() ? own[i] : 0);
#pragma unroll 4
    for (int i = first; i < end; i++) {
        int4 c = counts[i];
        starts[i] = make_int4(sum, sum + c.x, sum + c.x + c.y, sum + c.x + c.y + c.z);
        sum += sum4(c);
    }
}

// Lists each bin's slots, and clears the counts for the next search.
KERNEL void fill_bins(IN(Setup) setup, IN(int2) turns, IN(int) starts, OUT(int) members, OUT(int) counts) {
    int slot = global_id();
    if (slot >= setup->slots)
        return;
    int2 turn = turns[slot];
    members[starts[turn.x] + turn.y] = slot;
    if (turn.y == 0) {
        counts[turn.x] = 0;
        if (setup->bin_sets > 1)
            counts[mover_bin(setup, turn.x, EXPORTED)] = counts[mover_bin(setup, turn.x, INTERIOR)] = 0;
    }
}

// Moves each unit to its new slot. Within a bin the old order stays, not that of
// the atomic turns, so that a run can be repeated bit for bit.
KERNEL void arrange(IN(Setup) setup, IN(Status) status, IN(int2) turns, IN(int) starts, IN(int) members,
                    IN(float4) x, IN(float4) v, IN(Tag) tags,
                    OUT(float4) new_x, OUT(float4) new_v, OUT(Tag) new_tags, OUT(float4) places, OUT(int) movers) {
    int slot = global_id(), slots = setup->slots;
    if (slot >= slots || status->blown_up)
        return;
    int bin = turns[slot].x, to = starts[bin];
    for (int m = starts[bin]; m < starts[bin + 1]; m++)
        to += members[m] < slot;
#pragma unroll 1
    for (int site = 0; site < setup->species[bin / cell_count(setup)].sites; site++) {
        new_x[site * slots + to] = x[site * slots + slot];
        new_v[site * slots + to] = v[site * slots + slot];
    }
    new_tags[to] = tags[slot];
    places[tags[slot].origin].w = as_float(to);

    const int role = tags[slot].role;
    int mover = to;
    if (setup->bin_sets > 1) {
        mover = starts[mover_bin(setup, bin, role)] - slots;
#pragma unroll 1
        for (int m = starts[bin]; m < starts[bin + 1]; m++)
            mover += members[m] < slot && tags[members[m]].role == role;
    }
    if (role)
        movers[mover] = to;
}
