package cpu

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func set(tb testing.TB, list string) Set {
	tb.Helper()
	s, err := ParseSet(list)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func TestParseSet(t *testing.T) {
	for list, want := range map[string]string{
		"": "", " \r\n": "", "3": "3", "0-7,16-23\n": "0-7,16-23", "5,4, 3 ,0": "0,3-5", "0-3,2-9": "0-9", "8191": "8191",
	} {
		if got := set(t, list).String(); got != want {
			t.Errorf("ParseSet(%q) = %q, want %q", list, got, want)
		}
	}
	for _, list := range []string{"a", "1-", "-1", "3-1", "1,,2", "8192", "0-99999999999", "1-2-3"} {
		if s, err := ParseSet(list); err == nil {
			t.Errorf("ParseSet(%q) = %q, want an error", list, s)
		}
	}
}

func TestMasks(t *testing.T) {
	for mask, want := range map[string]string{"ff,00000001\n": "0,32-39", "0x3,,0x10": "4,64-65", "0": ""} {
		if s, err := ParseMask(mask); err != nil || s.String() != want {
			t.Errorf("ParseMask(%q) = %q, %v, want %q", mask, s, err, want)
		}
	}
	for _, mask := range []string{"g", "100000000", strings.Repeat("1,", MaxCPUs/32) + "1"} {
		if _, err := ParseMask(mask); err == nil {
			t.Errorf("ParseMask(%.20q) gave no error", mask)
		}
	}
	if got := set(t, "0,8-11").Hex(); got != "0xf01" {
		t.Errorf("Hex = %s", got)
	}
}

func TestSetAgreesWithLists(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOf(rapid.IntRange(0, 40))
		x, y := list.Draw(t, "x"), list.Draw(t, "y")
		var either, both, onlyX []int
		for c := range 41 {
			inX, inY := slices.Contains(x, c), slices.Contains(y, c)
			if inX || inY {
				either = append(either, c)
			}
			if inX && inY {
				both = append(both, c)
			} else if inX {
				onlyX = append(onlyX, c)
			}
		}
		a, b := NewSet(x...), NewSet(y...)
		if !slices.Equal(a.Union(b).List(), either) || a.Intersect(b) != NewSet(both...) || a.Minus(b) != NewSet(onlyX...) ||
			a.Overlaps(b) != (both != nil) || a.SubsetOf(b) != (onlyX == nil) || a.Len() != len(both)+len(onlyX) {
			t.Fatalf("%q and %q disagree with their lists", a, b)
		}
	})
}

func FuzzParseSet(f *testing.F) {
	f.Add("0-7,16-23\n")
	f.Add("ff,0x1")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) (Set, error){ParseSet, ParseMask} {
			s, err := parse(text)
			if err != nil {
				continue
			}
			var back Set
			data, err := json.Marshal(s)
			if err != nil || json.Unmarshal(data, &back) != nil || back != s {
				t.Fatalf("%q came back from JSON as %q", s, back)
			}
		}
	})
}
