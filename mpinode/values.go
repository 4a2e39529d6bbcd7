package mpinode

import (
	"encoding/json"
	"errors"
	"fmt"
)

// RankError is another rank's failure, as Agree reports it.
type RankError struct {
	Rank    int
	Message string
}

// Error returns the other rank's own words, so that all ranks tell the same story.
func (e *RankError) Error() string { return e.Message }

// Agree is collective, and returns nil only if every rank passed nil. Otherwise
// all return the error of the lowest rank that failed: that rank its own value,
// and the others a *RankError.
func Agree(c Comm, own error) error {
	failed := []float64{0}
	var text []byte
	if own != nil {
		failed[0] = 1
		text = []byte("!" + own.Error()) // never empty
	}
	if err := c.Sum(failed); err != nil || failed[0] == 0 {
		return err
	}
	texts, err := c.Gather(text, 0)
	if err != nil {
		return err
	}
	var first RankError
	for rank, text := range texts {
		if len(text) > 0 {
			first = RankError{Rank: rank, Message: string(text[1:])}
			break
		}
	}
	if first, err = BroadcastValue(c, first, 0); err != nil {
		return err
	}
	if first.Rank == c.Rank() {
		return own
	}
	return &first
}

// BroadcastValue returns root's value on every rank. Like the other typed
// collectives it sends JSON, and completes even if a value cannot be encoded.
func BroadcastValue[T any](c Comm, value T, root int) (T, error) {
	var data []byte
	var encodeErr error
	if c.Rank() == root {
		data, encodeErr = json.Marshal(value)
	}
	data, err := c.Broadcast(data, root)
	var received T
	if err = errors.Join(encodeErr, err); err != nil {
		return received, err
	}
	return received, decode(data, root, &received)
}

// GatherValues returns every rank's value on root, and nil elsewhere.
func GatherValues[T any](c Comm, value T, root int) ([]T, error) {
	data, encodeErr := json.Marshal(value)
	parts, err := c.Gather(data, root)
	return decodeAll[T](parts, errors.Join(encodeErr, err))
}

// AllgatherValues returns every rank's value on every rank.
func AllgatherValues[T any](c Comm, value T) ([]T, error) {
	data, encodeErr := json.Marshal(value)
	parts, err := c.Allgather(data)
	return decodeAll[T](parts, errors.Join(encodeErr, err))
}

// ScatterValues returns to each rank its own element of root's values.
func ScatterValues[T any](c Comm, values []T, root int) (T, error) {
	var parts [][]byte
	var encodeErr error
	if c.Rank() == root {
		parts = make([][]byte, c.Size())
		for rank := 0; rank < min(len(values), len(parts)) && encodeErr == nil; rank++ {
			parts[rank], encodeErr = json.Marshal(values[rank])
		}
	}
	data, err := c.Scatter(parts, root)
	var received T
	if err = errors.Join(encodeErr, err); err != nil {
		return received, err
	}
	return received, decode(data, root, &received)
}

func decodeAll[T any](parts [][]byte, err error) ([]T, error) {
	if err != nil || parts == nil {
		return nil, err
	}
	values := make([]T, len(parts))
	for rank, data := range parts {
		if err := decode(data, rank, &values[rank]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func decode[T any](data []byte, sender int, value *T) error {
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("value from rank %d: %w", sender, err)
	}
	return nil
}
