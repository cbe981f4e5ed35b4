package dashboard

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/jetoutbox/outbox/internal/pinned"
	"github.com/jetoutbox/outbox/jetoutbox"
)

// checkDiscard wants a state, so that an entry which was retried while the
// question was on the screen is not discarded.
func (h *handler) checkDiscard(f jetoutbox.Filter) error {
	if err := h.checkWritable(); err != nil {
		return err
	}
	if f.State == "" || f.State == jetoutbox.Running || f.State == jetoutbox.Archived {
		return refusal{http.StatusBadRequest, "Choose due, delayed, retrying or dead entries to discard."}
	}
	return nil
}

func (h *handler) confirmDiscard(ctx context.Context, query url.Values) (page, error) {
	f := readFilter(query)
	if err := h.checkDiscard(f); err != nil {
		return page{}, err
	}
	ids, more, err := pinned.IDs(ctx, h.outbox, f)
	return page{Template: "discard", Section: "entries", Title: "Discard", Data: struct {
		Filter               jetoutbox.Filter
		Count                int64
		More                 bool
		Digest, Back, Cancel string
	}{f, int64(len(ids)), more, digest(ids), query.Get("back"), "?" + backTo(query, f).Encode()}}, err
}

// discard takes the entries that confirmDiscard counted. The form carries their
// number and digest, since another process may have served the question.
func (h *handler) discard(r *http.Request, f jetoutbox.Filter) (int64, error) {
	if err := h.checkDiscard(f); err != nil {
		return 0, err
	}
	if r.PostFormValue("confirm") != "yes" {
		return 0, refusal{http.StatusBadRequest, "A discard must be confirmed. Nothing was discarded."}
	}
	ids, _, err := pinned.IDs(r.Context(), h.outbox, f)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	if r.PostForm.Has("count") {
		n, err := strconv.Atoi(r.PostFormValue("count"))
		if err != nil || n < 0 || n > len(ids) || digest(ids[:n]) != r.PostFormValue("digest") {
			return 0, refusal{http.StatusConflict, "The entries changed while you were asked, so nothing was discarded. Ask again, and pause their queue first if it is busy."}
		}
		ids = ids[:n]
	}
	return pinned.Discard(r.Context(), h.outbox, f, ids)
}

func digest(ids []string) string {
	sum := sha256.Sum256([]byte(strings.Join(ids, " ")))
	return hex.EncodeToString(sum[:])
}
