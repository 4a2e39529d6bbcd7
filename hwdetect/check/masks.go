package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/gpu"
	"github.com/mpihw/mpihw/hwdetect/snapshot"
	"github.com/mpihw/mpihw/internal/words"
)

const cudaMask = "CUDA_VISIBLE_DEVICES"

// checkMask says at which layer the cards vanish from a CUDA that shows none,
// and reports whether a mask is to blame.
func (c *checker) checkMask(m *machine, ranks []int, view *gpu.View) bool {
	mask, masked := view.Masks[cudaMask]
	if !masked {
		container, set := view.Masks["NVIDIA_VISIBLE_DEVICES"]
		if !set || !slices.Contains([]string{"", "none", "void"}, container) || len(view.Reachable) > 0 {
			return false
		}
		c.raise(m, ranks, GPUMasked, Note, fmt.Sprintf("NVIDIA_VISIBLE_DEVICES=%q has the container runtime pass no GPU in", container),
			inspect("To use one, start the container with --gpus all.", "nvidia-smi", "-L"))
		return true
	}
	severity, fix := Warning, unsettingAgain("Unset it, or correct it.", cudaMask)
	if snapshot.MaskedOnPurpose(mask) {
		severity, fix = Note, unsettingAgain("To use the GPUs, unset it.", cudaMask)
	}
	if mask == "NoDevFiles" {
		fix = again("Ask Slurm for GPUs; if the job has some, the site's gres.conf lacks their File= entries.", func(l launchLine) launchLine {
			l.srun = []string{"--gpus-per-node=1"}
			return l.unsetting(cudaMask)
		})
	}
	c.raise(m, ranks, GPUMasked, severity, fmt.Sprintf("%s=%q %s", cudaMask, mask, explainMask(mask, m.openCards(view))), fix)
	return true
}

// openCards counts the NVIDIA cards below the mask, or is 0 if unknown.
func (m *machine) openCards(view *gpu.View) int {
	n := 0
	for _, card := range m.node.Cards {
		if card.Vendor == gpu.NVIDIA && slices.Contains(view.Reachable, card.PCI) {
			n++
		}
	}
	return max(n, len(view.Managed))
}

// explainMask says why the driver made no device of a mask. The driver reads
// entries from the left and stops at the first that names no card.
func explainMask(mask string, cards int) string {
	entries := strings.Split(mask, ",")
	for i := range entries {
		entries[i] = strings.TrimSpace(entries[i])
	}
	first, rest := entries[0], ""
	if len(entries) > 1 {
		rest = ", and the driver ignores the entries after a bad one"
	}
	index, err := strconv.Atoi(first)
	isIndex := err == nil
	repeats := len(slices.Compact(slices.Sorted(slices.Values(entries)))) < len(entries)
	switch {
	case strings.TrimSpace(mask) == "":
		return "is empty, which hides every GPU"
	case mask == "NoDevFiles":
		return "is what Slurm sets when it gave the step no GPU device file"
	case isIndex && index < 0:
		return "hides every GPU, as a negative index names none" + rest
	case isIndex && cards > 0 && index >= cards:
		return fmt.Sprintf("starts with index %d, but the job may open only %s, numbered from 0%s", index, words.Count(cards, "GPU"), rest)
	case repeats:
		return "names a GPU twice, so the driver rejects the whole list"
	case isIndex:
		return fmt.Sprintf("starts with index %d, which names no GPU that the job may open%s", index, rest)
	case strings.HasPrefix(first, "GPU-") || strings.HasPrefix(first, "MIG-"):
		return "starts with a UUID that no GPU open to the job has" + rest
	}
	return "starts with neither an index nor a UUID" + rest
}

// dropFromLibraryPath is a command that takes a folder off LD_LIBRARY_PATH in
// the shell that it is pasted into.
func dropFromLibraryPath(folder string) string {
	return fmt.Sprintf(`export LD_LIBRARY_PATH="$(printenv LD_LIBRARY_PATH | tr : '\n' | grep -vxF -e %s -e %s | paste -sd: -)"`,
		words.Quote(folder), words.Quote(folder+"/"))
}
