package rendezvous

import (
	"encoding/gob"
	"errors"
	"io"
	"net"

	"github.com/mpihw/mpihw/mpinode"
)

// link carries one process's calls to its goroutine rank.
type link struct {
	net.Conn
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func newLink(conn net.Conn) *link { return &link{conn, gob.NewEncoder(conn), gob.NewDecoder(conn)} }

type operation int

const (
	split operation = iota
	barrier
	broadcast
	gather
	scatter
	allgather
	sum
)

type call struct {
	Operation operation
	// Comm counts the communicators in the order that this process got them.
	Comm        int
	Root, Color int
	Data        []byte
	Parts       [][]byte
	Values      []float64
}

type reply struct {
	Error            string
	Comm, Rank, Size int
	Data             []byte
	Parts            [][]byte
	Values           []float64
}

func newReply(err error) reply {
	if err != nil {
		return reply{Error: err.Error()}
	}
	return reply{}
}

// serve makes a process's calls until it hangs up.
func serve(l *link, node mpinode.Comm) error {
	comms := []mpinode.Comm{node}
	for {
		var c call
		if err := l.decoder.Decode(&c); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return lost(node.Rank(), err)
		}
		var r reply
		var err error
		switch comm := comms[c.Comm]; c.Operation {
		case split:
			if comm, err = comm.Split(c.Color); err == nil {
				r.Comm, r.Rank, r.Size = len(comms), comm.Rank(), comm.Size()
				comms = append(comms, comm)
			}
		case barrier:
			err = comm.Barrier()
		case broadcast:
			r.Data, err = comm.Broadcast(c.Data, c.Root)
		case gather:
			r.Parts, err = comm.Gather(c.Data, c.Root)
		case scatter:
			r.Data, err = comm.Scatter(c.Parts, c.Root)
		case allgather:
			r.Parts, err = comm.Allgather(c.Data)
		case sum:
			r.Values, err = c.Values, comm.Sum(c.Values)
		}
		if err != nil {
			r = newReply(err)
		}
		if err := l.encoder.Encode(r); err != nil {
			return lost(node.Rank(), err)
		}
	}
}

// remote is a communicator whose calls the node's first rank makes.
type remote struct {
	*link
	launch         mpinode.Launch
	id, rank, size int
}

func (c *remote) do(request call) (reply, error) {
	request.Comm = c.id
	if err := c.encoder.Encode(request); err != nil {
		return reply{}, lost(0, err)
	}
	return c.receive()
}

func (c *remote) receive() (r reply, err error) {
	if err := c.decoder.Decode(&r); err != nil {
		return r, lost(0, err)
	}
	if r.Error != "" {
		err = errors.New(r.Error)
	}
	return r, err
}

func (c *remote) Rank() int                        { return c.rank }
func (c *remote) Size() int                        { return c.size }
func (c *remote) Launch() mpinode.Launch           { return c.launch }
func (c *remote) Free() error                      { return nil }
func (c *remote) SplitNode() (mpinode.Comm, error) { return c.Split(0) }

func (c *remote) Split(color int) (mpinode.Comm, error) {
	r, err := c.do(call{Operation: split, Color: color})
	if err != nil {
		return nil, err
	}
	return &remote{link: c.link, launch: c.launch, id: r.Comm, rank: r.Rank, size: r.Size}, nil
}

func (c *remote) Barrier() error {
	_, err := c.do(call{Operation: barrier})
	return err
}

func (c *remote) Broadcast(data []byte, root int) ([]byte, error) {
	r, err := c.do(call{Operation: broadcast, Data: data, Root: root})
	return r.Data, err
}

func (c *remote) Gather(data []byte, root int) ([][]byte, error) {
	r, err := c.do(call{Operation: gather, Data: data, Root: root})
	return r.Parts, err
}

func (c *remote) Scatter(parts [][]byte, root int) ([]byte, error) {
	r, err := c.do(call{Operation: scatter, Parts: parts, Root: root})
	return r.Data, err
}

func (c *remote) Allgather(data []byte) ([][]byte, error) {
	r, err := c.do(call{Operation: allgather, Data: data})
	return r.Parts, err
}

func (c *remote) Sum(values []float64) error {
	r, err := c.do(call{Operation: sum, Values: values})
	copy(values, r.Values)
	return err
}

func (c *remote) NewExchange(int, []mpinode.Message, []mpinode.Message) (mpinode.Exchange, error) {
	return nil, errors.New("a rendezvous carries collective calls only")
}
