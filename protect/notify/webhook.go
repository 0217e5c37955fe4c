package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/text"
)

// A redirect would hand the token to another address, or turn the POST into a GET that succeeds.
var webhookClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// webhook posts the batch, or what `body` makes of it.
type webhook table

func (w webhook) Notify(ctx context.Context, m Message) error {
	secret, err := w.Webhook.Read()
	if err == nil {
		err = rules.CheckWebhook(secret)
	}
	if err != nil {
		return err
	}
	b := newBatch(w.file, m.news)
	body, err := requestBody(w.Body, b)
	if err != nil {
		return w.blameSize(b, nil, fmt.Errorf("body %w", err))
	}
	address := secret.Reveal()
	code, reply, err := exchange(ctx, address, body)
	switch {
	case err != nil && ctx.Err() != nil:
		return errLate
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE): // a server may hang up before its 413 is read
		return w.blameSize(b, body, fmt.Errorf("the webhook hung up: %s", quote(cause(err).Error(), address)))
	case err != nil:
		return fmt.Errorf("cannot reach the webhook: %s", quote(cause(err).Error(), address))
	}
	if err := w.refusal(code, reply, address); err != nil {
		return w.blameSize(b, body, err)
	}
	return nil
}

// refusal is nil if the reply accepts the batch.
func (w webhook) refusal(code int, reply []byte, address string) error {
	switch {
	case code/100 == 3:
		return text.Hint(fmt.Errorf("the webhook answered %d, a redirect", code), "redirects are not followed; give the final URL")
	case code/100 != 2:
		return fmt.Errorf("the webhook answered %d: %s", code, quote(string(reply), address))
	case w.Accepted == nil:
		return nil
	}
	// jq's own error is not shown: it quotes the reply cut short, where redaction could miss a token.
	accepted, err := w.Accepted.Bool(jsonOrText(reply), time.Now())
	switch {
	case err != nil:
		return fmt.Errorf("accepted gave neither true nor false for the reply: %s", quote(string(reply), address))
	case !accepted:
		return fmt.Errorf("the webhook did not accept the alert: %s", quote(string(reply), address))
	}
	return nil
}

// fewEvents is a number of events that no receiver is expected to find too many.
const fewEvents = 20

// blameSize marks a failure as tooLarge if fewer events would have made another request. Receivers
// say "too large" in many ways, and a chat that gets only the summary must still get only one.
func (w webhook) blameSize(b batch, request []byte, failure error) error {
	if len(b.Events) <= fewEvents {
		return failure
	}
	b.Events = b.Events[:fewEvents]
	smaller, err := requestBody(w.Body, b)
	if err != nil || len(smaller) == len(request) {
		return failure
	}
	return tooLarge{failure}
}

func requestBody(filter *expr.Expr, b batch) ([]byte, error) {
	written, err := json.Marshal(b)
	if err != nil || filter == nil {
		return written, err
	}
	value, err := filter.One(jsonOrText(written), time.Now())
	if err != nil {
		return nil, err
	}
	if value == nil {
		return nil, text.Hint(errors.New("gave null"), "a batch has .summary, .counts and .events")
	}
	return expr.Marshal(value)
}

func jsonOrText(text []byte) (value any) {
	if json.Unmarshal(text, &value) != nil {
		return string(bytes.TrimSpace(text))
	}
	return value
}

func exchange(ctx context.Context, address string, body []byte) (code int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json; charset=utf-8")
	response, err := webhookClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(io.LimitReader(response.Body, text.MiB)) // the status stands, and `accepted` judges what came
	return response.StatusCode, reply, nil
}

// cause drops the layers of a network error that hold the address.
func cause(err error) error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New(lookup.Err)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err
	}
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
