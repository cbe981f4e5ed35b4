package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jetoutbox/outbox/jetoutbox"
	"github.com/jetoutbox/outbox/txctx"
)

// JSON returns a handler that decodes the payload for fn. A payload that does not
// fit T is a dead letter at once.
func JSON[T any](fn func(ctx context.Context, tx *txctx.Tx, m Message, payload T) error) Handler {
	return func(ctx context.Context, tx *txctx.Tx, m Message) error {
		var payload T
		if err := json.Unmarshal(m.Payload, &payload); err != nil {
			return jetoutbox.Permanent(fmt.Errorf("the payload is not JSON for %T: %s", payload, placeOf(err)))
		}
		return fn(ctx, tx, m, payload)
	}
}

// placeOf says where decoding failed. The error's own text may quote the payload, and is logged.
func placeOf(err error) string {
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("a syntax error at byte %d", e.Offset)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Sprintf("the value at byte %d is no %v", e.Offset, e.Type)
	}
	return fmt.Sprintf("a field refused its value with a %T", err)
}
