package agent

import (
	"cmp"
	"crypto/rand"
	"slices"

	"podlapse.io/podlapse/reaper/archive"
	"podlapse.io/podlapse/reaper/archive/delivery"
	"podlapse.io/podlapse/reaper/internal/spool"
)

// update is one that is ready to be sent. sent is what the holder has once it has taken it.
type update struct {
	*delivery.Update
	texts []text
	sent  map[*attempt]progress
}

// nextOfSeries starts a series if there is none.
func (p *pod) nextOfSeries() (update, error) {
	next := update{Update: p.newUpdate(cmp.Or(p.interim.series, rand.Text())), sent: map[*attempt]progress{}}
	for _, a := range p.attempts {
		content := a.text.Content()
		next.sent[a] = progress{position: content.End(), read: a.read, complete: p.isComplete(a)}
		addition, added := p.additionTo(a, p.describeSoFar(a, content), content)
		pending, err := p.pendingOf(a, &addition)
		if err != nil {
			return update{}, err
		}
		next.Logs = append(next.Logs, addition)
		next.texts = append(next.texts, added, pending)
	}
	return next, nil
}

func (p *pod) newUpdate(series string) *delivery.Update {
	return &delivery.Update{Namespace: p.Namespace, Name: p.Name, UID: p.UID, Series: series, Starts: series != p.interim.series}
}

// additionTo returns what the holder lacks of an attempt's content, and the text for that.
func (p *pod) additionTo(a *attempt, described archive.Log, content spool.Content) (delivery.Addition, text) {
	added := content.Since(p.interim.sent[a].position)
	addition := delivery.Addition{Log: described}
	addition.Size = content.Written()
	for _, s := range added.Segments() {
		addition.Pieces = append(addition.Pieces, delivery.Piece{At: s.At, Text: s.Text, Packed: s.Packed, EndsLine: s.EndsLine})
	}
	return addition, textOf(added)
}

// pendingOf adds the lines that wait for the end of the other stream's. Behind a progress bar, they can wait for hours.
func (p *pod) pendingOf(a *attempt, addition *delivery.Addition) (text, error) {
	joiner := a.Joiner
	if a.heldOnDisk {
		saved, err := load[checkpoint](a.checkpointPath())
		if err != nil {
			return text{}, err
		}
		joiner.Held = saved.Joiner.Held
	}
	lines := joiner.Flush(nil)
	if len(lines) == 0 {
		return textOfBytes(nil), nil
	}
	c := p.awaitCopier()
	member := slices.Clone(c.pack(lines))
	p.agent.copiers <- c
	addition.Pending = delivery.Piece{Text: int64(len(lines)), Packed: int64(len(member))}
	return textOfBytes(member), nil
}

// restOf turns a delivery into the last update of the series, and returns its texts.
func (p *pod) restOf(whole *delivery.Delivery, contents []spool.Content) (rest *delivery.Delivery, texts []text) {
	update := p.newUpdate(p.interim.series)
	for i, a := range p.attempts {
		addition, added := p.additionTo(a, whole.Logs[i].Log, contents[i])
		update.Logs = append(update.Logs, addition)
		texts = append(texts, added)
	}
	rest = new(*whole)
	rest.Logs = nil
	rest.Rest = update
	return rest, texts
}
