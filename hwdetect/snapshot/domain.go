package snapshot

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mpihw/mpihw/gpu"
)

// addresses returns the PCI address of each device in a view. AMD's OpenCL gives
// neither a UUID nor the domain, so where cards differ only in that, nothing but
// the view's masks tells one rank's card from another's.
func (n *Node) addresses(view *gpu.View) []gpu.PCIAddress {
	var shown []gpu.PCIAddress
	if slices.ContainsFunc(view.Devices, func(d gpu.Device) bool { return d.Vendor == gpu.AMD && !d.PCI.Full() }) {
		shown = n.amdCardsIn(view)
	}
	addresses := make([]gpu.PCIAddress, len(view.Devices))
	for i := range view.Devices {
		d := &view.Devices[i]
		addresses[i] = d.PCI
		if d.Vendor == gpu.AMD && d.Ordinal >= 0 && d.Ordinal < len(shown) && shown[d.Ordinal].WithoutDomain() == d.PCI {
			addresses[i] = shown[d.Ordinal]
		}
	}
	return addresses
}

// amdCardsIn lists the cards as AMD's OpenCL would: those that the view may open,
// in PCI order, through ROCr's mask and then its own.
func (n *Node) amdCardsIn(view *gpu.View) []gpu.PCIAddress {
	var cards []gpu.PCIAddress
	for i := range n.Cards {
		c := &n.Cards[i]
		if c.Vendor == gpu.AMD && c.Kind != gpu.Console && (c.DeviceFile == "" || slices.Contains(view.Reachable, c.PCI)) {
			cards = append(cards, c.PCI)
		}
	}
	for _, name := range []string{"ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"} {
		if mask := view.Masks[name]; mask != "" {
			cards = pickByIndex(cards, mask)
		}
	}
	return cards
}

// pickByIndex stops at the first entry that is not the index of a card.
func pickByIndex(cards []gpu.PCIAddress, mask string) (picked []gpu.PCIAddress) {
	for entry := range strings.SplitSeq(mask, ",") {
		i, err := strconv.Atoi(strings.TrimSpace(entry))
		if err != nil || i < 0 || i >= len(cards) {
			break
		}
		picked = append(picked, cards[i])
	}
	return picked
}
