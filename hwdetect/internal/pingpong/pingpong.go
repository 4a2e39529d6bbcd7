// Package pingpong times MPI within and between nodes. All pairs of a round run
// at once, so it takes as long on ten thousand nodes as on four.
package pingpong

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/mpinode"
)

const (
	smallBytes = 8
	largeBytes = 4 << 20
	// A pair stops after maxTrips, or once the budget is spent and it has made minTrips.
	minTrips, maxTrips = 3, 200
	budget             = 50 * time.Millisecond

	tag   = 7
	alone = -1
)

// peers is a rank's partner in each round: within its node, and then with the
// node on either side. Two partners tell a slow node from its neighbours.
type peers [3]int

func schedule(job *snapshot.Job) []peers {
	first, last := slices.Repeat([]int{alone}, len(job.Nodes)), make([]int, len(job.Nodes))
	for i := range job.Ranks {
		r := &job.Ranks[i]
		if last[r.Node] = r.Rank; first[r.Node] == alone {
			first[r.Node] = r.Rank
		}
	}
	all := slices.Repeat([]peers{{alone, alone, alone}}, len(job.Ranks))
	pair := func(round, a, b int) {
		if a != b {
			all[a][round], all[b][round] = b, a
		}
	}
	for node := range job.Nodes {
		pair(0, first[node], last[node])
		if next := node + 1; next < len(job.Nodes) {
			pair(1+node%2, first[node], first[next])
		} else if node%2 == 1 && node > 1 {
			pair(2, first[node], first[0])
		}
	}
	return all
}

// Measure is collective. Rank 0 passes the job, and gets the timings. Since an
// MPI call cannot be cancelled, a rank whose peer is silent for longer than
// patience calls stalled, from another goroutine.
func Measure(comm mpinode.Comm, job *snapshot.Job, patience time.Duration, stalled func(peer int)) ([]snapshot.PingPong, error) {
	var all []peers
	if comm.Rank() == 0 {
		all = schedule(job)
	}
	own, err := mpinode.ScatterValues(comm, all, 0)
	if err != nil {
		return nil, err
	}
	var results []snapshot.PingPong
	for _, peer := range own {
		if err = errors.Join(err, comm.Barrier()); peer == alone {
			continue
		}
		watchdog := time.AfterFunc(patience, func() { stalled(peer) })
		if comm.Rank() < peer {
			small, errSmall := serve(comm, peer, smallBytes)
			large, errLarge := serve(comm, peer, largeBytes)
			err = errors.Join(err, errSmall, errLarge)
			results = append(results, snapshot.PingPong{From: comm.Rank(), To: peer, Latency: small, Bandwidth: largeBytes / large})
		} else {
			err = errors.Join(err, echo(comm, peer, smallBytes), echo(comm, peer, largeBytes))
		}
		watchdog.Stop()
	}
	if err := mpinode.Agree(comm, err); err != nil {
		return nil, err
	}
	gathered, err := mpinode.GatherValues(comm, results, 0)
	return slices.Concat(gathered...), err
}

// serve returns the seconds of the fastest one-way trip, which says what the
// link can do whatever else keeps the CPUs busy. A message's first byte marks the last.
func serve(comm mpinode.Comm, peer, bytes int) (seconds float64, err error) {
	out, in := make([]byte, bytes), make([]byte, bytes)
	trip, err := comm.NewExchange(tag, []mpinode.Message{{Peer: peer, Data: out}}, []mpinode.Message{{Peer: peer, Data: in}})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, trip.Free()) }()
	best, begun := time.Duration(math.MaxInt64), time.Now()
	for trips := 1; out[0] == 0; trips++ {
		if trips == maxTrips || trips >= minTrips && time.Since(begun) > budget {
			out[0] = 1
		}
		start := time.Now()
		if err := transfer(trip); err != nil {
			return 0, err
		}
		best = min(best, max(time.Since(start), time.Nanosecond))
	}
	return best.Seconds() / 2, nil
}

func echo(comm mpinode.Comm, peer, bytes int) (err error) {
	message := []mpinode.Message{{Peer: peer, Data: make([]byte, bytes)}}
	receive, err := comm.NewExchange(tag, nil, message)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, receive.Free()) }()
	send, err := comm.NewExchange(tag, message, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, send.Free()) }()
	for message[0].Data[0] == 0 && err == nil {
		if err = transfer(receive); err == nil {
			err = transfer(send)
		}
	}
	return err
}

func transfer(e mpinode.Exchange) error {
	if err := e.Start(); err != nil {
		return err
	}
	return e.Wait()
}
