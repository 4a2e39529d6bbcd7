package gro

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/mpihw/mpihw/mdrunlite/internal/system"
)

// numberWrap is where residue and atom numbers start again.
const numberWrap = 100_000

// Write writes the frame.
func (f *Frame) Write(out io.Writer) error {
	w := bufio.NewWriterSize(out, 1<<16)
	fmt.Fprintf(w, "%s\n%5d\n", f.Title, len(f.X))
	width := integerWidth + f.Decimals
	var line []byte
	for i, x := range f.X {
		var digits [columnWidth + 1]byte
		l := f.Labels.atoms[i]
		line = appendPadded(line[:0], strconv.AppendInt(digits[:0], int64(l.residue%numberWrap), 10), columnWidth)
		line = append(line, f.Labels.names[l.names][:]...)
		line = appendPadded(line, strconv.AppendInt(digits[:0], int64((i+1)%numberWrap), 10), columnWidth)
		line = appendVec(line, x, width, f.Decimals)
		numbers := 3
		if f.V != nil {
			line = appendVec(line, f.V[i], width, f.Decimals+1)
			numbers = 6
		}
		if len(line) != labelWidth+numbers*width {
			return fmt.Errorf("atom %d does not fit the columns of a .gro file: %q", i+1, line)
		}
		line = append(line, '\n')
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	order := boxOrder[:]
	if f.Box[1][0] == 0 && f.Box[2][0] == 0 && f.Box[2][1] == 0 {
		order = order[:3]
	}
	boxDecimals := max(f.Decimals, 5)
	for _, at := range order {
		fmt.Fprintf(w, " %*.*f", boxDecimals+4, boxDecimals, f.Box[at[0]][at[1]])
	}
	fmt.Fprintln(w)
	return w.Flush()
}

// appendVec gives up decimals where a number would overrun its columns.
func appendVec(line []byte, v system.Vec, width, decimals int) []byte {
	var buffer [32]byte
	for _, value := range v {
		text := strconv.AppendFloat(buffer[:0], value, 'f', decimals, 64)
		if excess := len(text) - width; excess > 0 {
			text = strconv.AppendFloat(buffer[:0], value, 'f', max(decimals-excess, 1), 64)
		}
		line = appendPadded(line, text, width)
	}
	return line
}

func appendPadded(line, text []byte, width int) []byte {
	for range width - len(text) {
		line = append(line, ' ')
	}
	return append(line, text...)
}
