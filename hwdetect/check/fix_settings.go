package check

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mpihw/mpihw/hwdetect/fabric"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/internal/environ"
)

// changedSettings returns the new value of each setting that the line changes, which is "" for one that it removes.
func (l launchLine) changedSettings() map[*snapshot.Setting]string {
	changed := map[*snapshot.Setting]string{}
	for _, entry := range slices.Concat(l.Unset, l.Set) {
		name, value, _ := strings.Cut(entry, "=")
		if s := snapshot.SettingOf(name); s != nil {
			changed[s] = value
		}
	}
	return changed
}

// setInCode says what to change in a program that makes a setting itself, which no command could cure.
func (c *checker) setInCode(l launchLine) (remark string) {
	if len(l.Program) > 1 && isOurs(l.Program) { // whose options are its flags
		return ""
	}
	changed := l.changedSettings()
	for _, s := range snapshot.Settings {
		value, changes := changed[s]
		setsOtherwise := func(r snapshot.Rank) bool {
			return r.Request.SetsInCode(s) && (value == "" || value != s.Format(&snapshot.Values{Request: r.Request}))
		}
		if !changes || !slices.ContainsFunc(c.job.Ranks, setsOtherwise) {
			continue
		}
		change := "leave it unset"
		if value != "" {
			change = "make it " + value
		}
		remark += fmt.Sprintf(" The program sets the option %s in its code, which no variable overrides: %s.", s.Field, change)
	}
	return remark
}

// isSet reports whether the user has made a setting, even if exec has spent it.
func (c *checker) isSet(s *snapshot.Setting, m *machine) bool {
	l := &c.job.Launch
	return slices.Contains(l.ExecSpent, s.Variable) || len(withoutFlags(l.Exec, []string{s.Flag})) < len(l.Exec) ||
		slices.ContainsFunc(m.Ranks, func(r int) bool { return s.Format(&snapshot.Values{Request: c.job.Ranks[r].Request}) != "" })
}

// pastExec turns the removal of a variable that exec sets into a change of what exec is told.
func (c *checker) pastExec(l launchLine) (changed launchLine, remark string) {
	unset := l.Unset
	l.Unset = nil
	for _, name := range unset {
		added := slices.Contains(c.job.Launch.ExecAdded, name)
		if !added {
			l = l.unsetting(name)
		}
		switch {
		case isMask(name) && l.Exec:
			l = c.withoutIDs(l, c.fullest, true)
		case added && fabric.SelectionIn(environ.List{name + "=x"}.Get) != "":
			l.ExecFlags, remark = append(slices.Clip(l.ExecFlags), "--leave=nic"), " It is hwdetect exec that sets "+name+"."
		}
	}
	return l, remark
}

// recordFlags name the files in which hwdetect keeps a verdict. A fix that kept
// them would overwrite the record of the failure.
var recordFlags = []string{"save", "html", "prometheus", "junit", "good-hosts", "bad-hosts", "reasons"}

// withoutOverridingFlags drops the flags of our own commands that would undo the line's settings.
func (l launchLine) withoutOverridingFlags() launchLine {
	var flags []string
	for s, value := range l.changedSettings() {
		flags = slices.Concat(flags, []string{s.Flag}, s.OtherFlags, s.Contradicts[value])
		// The two lists of ids exclude each other.
		if s == snapshot.GPUIDSetting && value != "" {
			flags = append(flags, snapshot.GPUTasksSetting.Flag)
		}
	}
	l.ExecFlags = withoutFlags(l.ExecFlags, flags)
	// After -- comes another program, as under hwdetect watch.
	var program []string
	for rest := l.Program; len(rest) > 0; {
		end := len(rest)
		if dashes := slices.Index(rest, "--"); dashes >= 0 && isHwdetect(rest) {
			end = dashes + 1
		}
		switch part := rest[:end]; {
		case isHwdetect(part):
			program = append(program, withoutFlags(part, slices.Concat(flags, recordFlags))...)
		case isOurs(part):
			program = append(program, withoutFlags(part, flags)...)
		default:
			program = append(program, part...)
		}
		rest = rest[end:]
	}
	l.Program = program
	return l
}

func isHwdetect(command []string) bool {
	return strings.HasPrefix(filepath.Base(command[0]), "hwdetect") || len(command) > 1 && (command[1] == "check" || command[1] == "report")
}

func isOurs(command []string) bool {
	return isHwdetect(command) || strings.HasPrefix(filepath.Base(command[0]), "mdrunlite")
}

// withoutFlags drops the flags of these names, each with its value.
func withoutFlags(args, names []string) (kept []string) {
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		switch {
		case name == "" || !strings.HasPrefix(args[i], "-") || !slices.Contains(names, name):
			kept = append(kept, args[i])
		case !hasValue && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			i++
		}
	}
	return kept
}
