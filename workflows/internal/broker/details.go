package broker

import (
	"strconv"
	"strings"

	"github.com/berth-run/berth/internal/placement"
)

// detailRows bounds each table of the details, and so what they cost a pass.
const detailRows = 20

// details is the Markdown that Temporal UI shows on the broker's page.
func (b *broker) details() string {
	var text strings.Builder
	text.WriteString("**Queue: " + strconv.Itoa(b.State.Waiting()) + " waiting**\n")
	if b.State.Sharing().Fair() {
		text.WriteString("\nThey are listed by priority and age. `berth queue` has the order of fair share.\n")
	}
	if head := b.State.Head(detailRows); len(head) > 0 {
		text.WriteString("\n| Place | Run | User | Priority |\n|---|---|---|---|\n")
		for i, request := range head {
			writeRow(&text, strconv.Itoa(i+1), link(request), request.User, strconv.Itoa(request.Priority))
		}
	}
	leases := b.State.OldestLeases(detailRows)
	text.WriteString("\n**Leases: " + strconv.Itoa(b.State.LeaseCount()) + " held**\n")
	if len(leases) > 0 {
		text.WriteString("\n| Run | User | Priority | Hosts | Blocks on each |\n|---|---|---|---|---|\n")
	}
	for _, lease := range leases {
		request := lease.Request
		writeRow(&text, link(request), request.User, strconv.Itoa(request.Priority), b.hostNames(lease), strconv.Itoa(len(lease.Nodes[0].Blocks)))
	}
	return text.String()
}

// link leads to a run's page. The broker keeps no names, which would halve the queue that it can hold.
func link(r placement.Request) string {
	return "[" + r.Key.String() + "](/runs/" + r.Key.Run + "?project=" + r.Project + ")"
}

func writeRow(text *strings.Builder, cells ...string) {
	text.WriteString("| " + strings.Join(cells, " | ") + " |\n")
}

func (b *broker) hostNames(lease placement.Lease) string {
	const shown = 3
	var names []string
	for _, node := range lease.Nodes[:min(len(lease.Nodes), shown)] {
		host, _ := b.State.Host(node.Host)
		names = append(names, host.Name)
	}
	if more := len(lease.Nodes) - shown; more > 0 {
		names = append(names, strconv.Itoa(more)+" more")
	}
	return strings.Join(names, ", ")
}
