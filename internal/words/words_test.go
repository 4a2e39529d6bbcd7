package words

import (
	"os/exec"
	"strings"
	"testing"
)

func TestHosts(t *testing.T) {
	for names, want := range map[string]string{
		"n003 n001 n002 n005 n001":  "n[001-003,005]",
		"n9 n10 n8 login":           "login,n[8-10]",
		"n099 n100 n01":             "n[01,099-100]",
		"r1n1.hpc2 r1n2.hpc2 r2n1":  "r1n[1-2].hpc2,r2n1",
		"n n1 10.0.0.1 10.0.0.2":    "10.0.0.[1-2],n,n1",
		"a1 a3 a5 a7 a9 b1":         "a[1,3,5,7],…",
		"x12345678901 x12345678902": "x12345678901,x12345678902",
	} {
		if got := Hosts(strings.Fields(names), 4); got != want {
			t.Errorf("Hosts(%s) = %s, want %s", names, got, want)
		}
	}
}

func TestRanges(t *testing.T) {
	numbers := []int{8, 1, 0, 2, 2, 10}
	if all, cut := Ranges(numbers, 0), Ranges(numbers, 2); all != "0-2,8,10" || cut != "0-2,8,…" {
		t.Errorf("got %s and %s", all, cut)
	}
}

func TestTextStaysText(t *testing.T) {
	if got, want := Safe("é\x1b[2J\n\u202e\xff'"), `é\x1b[2J\n\u202e`+"\uFFFD'"; got != want {
		t.Errorf("Safe gave %s, want %s", got, want)
	}
	for _, text := range []string{"", "plain", "a b", "it's", `"$(echo x)"`, "`echo x`; echo y", "*", "~", "#", `\`, "n[1-2]", "=x"} {
		out, err := exec.Command("sh", "-c", Command("printf", "<%s>", text)).Output()
		if err != nil || string(out) != "<"+text+">" {
			t.Errorf("%q came through the shell as %q, %v", text, out, err)
		}
	}
}
