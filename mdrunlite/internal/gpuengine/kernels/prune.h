// A step that prunes also copies the entries with some site within the pruning radius to the same part
// of another list, which serves the next few steps. It counts them in local memory.

typedef struct {
    IN_GLOBAL uint *list;
    IN_SHARED int *count;
    uint length;
    uint own_lanes, lanes_before; // those of the warp that share the list
} Pruned;

INLINE Pruned start_pruning(IN_GLOBAL uint *list, IN_SHARED int *count, int lanes) {
    Pruned p = {list, count, 0};
#ifdef WARP
    p.own_lanes = ~0u >> (WARP - lanes) << (local_id() & (WARP - lanes));
    p.lanes_before = p.own_lanes & ((1u << local_id() % WARP) - 1);
    keep_whole(p.list, "l");
    keep_whole(p.own_lanes, "r");
    keep_whole(p.lanes_before, "r");
#endif
    return p;
}

INLINE void keep_if(int wanted, uint entry, Pruned *p) {
#ifdef WARP
    const uint found = ballot(wanted);
    if (wanted)
        p->list[p->length + __popc(found & p->lanes_before)] = entry;
    p->length += __popc(found & p->own_lanes);
#else
    if (wanted) // a list's work-items run in step, and so come in the same order each time
        p->list[atomic_inc(p->count)] = entry;
#endif
}
