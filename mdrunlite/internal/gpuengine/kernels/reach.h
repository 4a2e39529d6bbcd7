// What lies within reach of a list's owner: first the runs of slots, and then the partners among those.

// image says which box a cell lies in: -1, 0 or 1.
INLINE int image(int cell, int n) { return (cell >= n) - (cell < 0); }

// The cells from lo to hi, which may lie in the next box, are within reach of t.
typedef struct {
    int lo, hi;
} Span;

INLINE Span span_of(IN(Setup) setup, int d, float t, float reach) {
    const float rounding = 0.002f;
    int n = setup->cells[d], beyond = setup->periodic[d] * n;
    Span span = {clamp((int)floor(t - reach - rounding), -beyond, n + beyond - 1),
                 clamp((int)floor(t + reach + rounding), -beyond, n + beyond - 1)};
    return span;
}

// Consecutive slots, all seen at one shift, as list entries.
typedef struct {
    uint first, end;
} Run;

// Returns the slots of a species, in one image of a row, that may be within radius
// of the place t. along holds the cells that the whole sphere spans.
INLINE Run run_of(IN(Setup) setup, IN(int) starts, int species, const float *t, float radius, Span along, int ix, int cy, int cz) {
    const int nx = setup->cells[0], ny = setup->cells[1], nz = setup->cells[2], iy = image(cy, ny), iz = image(cz, nz);
    // The outermost cells of a domain also hold what has drifted beyond them.
    const int open_y = !setup->periodic[1] && (cy == 0 || cy == ny - 1), open_z = !setup->periodic[2] && (cz == 0 || cz == nz - 1);
    if (!open_y && !open_z) { // y and z lead to the middle of the row, and its half width is padded for rounding
        float y = cy + 0.5f - t[1], z = cz + 0.5f - t[2];
        float gap_y = fmax(fabs(y) - 0.502f, 0.0f) * setup->row_nm[0], gap_z = fmax(fabs(z) - 0.502f, 0.0f) * setup->row_nm[1];
        gap_y *= gap_y, gap_z *= gap_z;
        float chord2 = radius * radius - fmax(fmax(gap_y, gap_z), (gap_y + gap_z) * setup->row_slant);
        float slack = 0.502f * (fabs(setup->row_slide[0]) + fabs(setup->row_slide[1]));
        float middle = t[0] + y * setup->row_slide[0] + z * setup->row_slide[1];
        Span chord = span_of(setup, 0, middle, sqrt(fmax(chord2, 0.0f)) * setup->cells_per_x + slack);
        along.lo = max(along.lo, chord.lo);
        along.hi = chord2 < 0.0f ? along.lo - 1 : min(along.hi, chord.hi);
    }
    IN(int) row = starts + ((species * nz + cz - iz * nz) * ny + cy - iy * ny) * nx;
    const uint shift = NO_SHIFT + ix + 3 * iy + 9 * iz;
    Run run = {(uint)row[clamp(along.lo - ix * nx, 0, nx)] << SHIFT_BITS | shift,
               (uint)row[clamp(along.hi - ix * nx + 1, 0, nx)] << SHIFT_BITS | shift};
    return run;
}

INLINE uint shift_of(uint entry) { return entry & ((1 << SHIFT_BITS) - 1); }

// The unit, or the members of a bundle, that a list is made for.
typedef struct {
    int slot; // the first one's, or -1 for none
    float3 centres[BUNDLE], middle;
    float spread; // from the middle
    // One sphere around the middle serves all members. If they lie far apart, as at the end of a row, each has a pass of its own.
    int passes;
} Owner;

INLINE Owner owner_of(const int members, IN(Setup) setup, IN(float4) x, const IN_GLOBAL int *movers, const IN_GLOBAL Status *status, int list) {
    Owner o;
    const int last = setup->movers - 1;
    o.slot = list * members <= last && !status->blown_up ? movers[list * members] & ~NEAR_FACE : -1;
#pragma unroll
    for (int a = 0; a < members; a++) {
        o.centres[a] = xyz(x[o.slot < 0 ? 0 : movers[min(list * members + a, last)] & ~NEAR_FACE]);
        o.middle = a ? o.middle + (1.0f / (a + 1)) * (o.centres[a] - o.middle) : o.centres[0];
    }
    float spread2 = 0.0f;
#pragma unroll
    for (int a = 0; members > 1 && a < members; a++)
        spread2 = fmax(spread2, dot(o.centres[a] - o.middle, o.centres[a] - o.middle));
    const int scattered = members > 1 && !(spread2 < setup->cutoff * setup->cutoff);
    o.spread = scattered ? 0.0f : sqrt(spread2);
    o.passes = o.slot < 0 ? 0 : scattered ? members : 1;
    return o;
}

INLINE float reach_of(IN(Setup) setup, const Owner *o, int species) {
    return setup->cutoff + setup->species[species_of(setup, max(o->slot, 0))].radius + setup->buffer + setup->species[species].radius;
}

// The cells that a sphere spans. t is its centre in cells. Each image of a row is a run.
typedef struct {
    float t[3], radius;
    Span spans[3];
    int width, rows, first_image, runs;
} Sphere;

INLINE Sphere sphere_of(const int members, IN(Setup) setup, const Owner *o, int pass, float reach) {
    float3 centre = o->middle;
#pragma unroll
    for (int a = 0; members > 1 && a < members; a++)
        centre = o->passes > 1 && a == pass ? o->centres[a] : centre;
    Sphere s;
    s.radius = reach + o->spread;
#pragma unroll
    for (int d = 0; d < 3; d++) {
        s.t[d] = in_cells(setup, d, centre);
        s.spans[d] = span_of(setup, d, s.t[d], s.radius * setup->cells_per_nm[d]);
    }
    s.width = s.spans[1].hi - s.spans[1].lo + 1;
    s.rows = s.width * (s.spans[2].hi - s.spans[2].lo + 1);
    s.first_image = image(s.spans[0].lo, setup->cells[0]);
    s.runs = pass < o->passes ? s.rows * (image(s.spans[0].hi, setup->cells[0]) - s.first_image + 1) : 0;
    return s;
}

INLINE Run run_in_sphere(IN(Setup) setup, IN(int) starts, int species, const Sphere *s, int index) {
    const int images = (index >= s->rows) + (index >= 2 * s->rows), row = index - images * s->rows, layer = (int)((row + 0.5f) / s->width);
    return run_of(setup, starts, species, s->t, s->radius, s->spans[0], s->first_image + images, s->spans[1].lo + row - layer * s->width,
                  s->spans[2].lo + layer);
}

// Says whether an entry belongs in the list. It leads to a place, and from is the first member's, less the entry's shift.
INLINE int is_partner(const int members, const Owner *o, int scattered, int pass, float reach, uint entry, float3 place, float3 from) {
    const float3 d = from - place;
    if (members == 1)
        return (dot(d, d) < reach * reach) & (entry != (o->slot << SHIFT_BITS | NO_SHIFT));
    float nearer = 0.0f; // how much nearer than the first member any is, as a squared distance
    uint nearest = ~0u; // a squared distance, with the member in its last bits
#pragma unroll
    for (int a = 0; a < members; a++) {
        const float3 arm = o->centres[a] - o->centres[0];
        if (a > 0)
            nearer = fmin(nearer, d.x * (2.0f * arm.x) + (d.y * (2.0f * arm.y) + (d.z * (2.0f * arm.z) + dot(arm, arm))));
        const float3 e = d + arm; // with fma, all passes round alike
        nearest = min(nearest, (as_uint(fma(e.x, e.x, fma(e.y, e.y, e.z * e.z))) & -members) | a);
    }
    // So that an entry goes in once, it does in the pass of the nearest member.
    return scattered ? (nearest < as_uint(reach * reach)) & (nearest % members == pass) : dot(d, d) + nearer < reach * reach;
}
