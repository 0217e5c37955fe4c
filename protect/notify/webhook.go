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
	"time"

	"protect/protect/rules"
	"protect/protect/rules/expr"
	"protect/protect/text"
)

// A redirect would hand the token to another address, or turn the POST into a GET that succeeds.
var webhookClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func post(ctx context.Context, n *rules.Notifier, b batch) error {
	secret, err := n.Webhook.Read()
	if err == nil {
		err = rules.CheckWebhook(secret)
	}
	if err != nil {
		return err
	}
	body, err := requestBody(n.Body, b)
	if err != nil {
		return fmt.Errorf("body %w", err)
	}
	address := secret.Reveal()
	code, reply, err := exchange(ctx, address, body)
	switch {
	case err != nil && ctx.Err() != nil:
		return errLate
	case err != nil:
		return fmt.Errorf("cannot reach the webhook: %s", quote(cause(err).Error(), address))
	case code/100 == 3:
		return text.Hint(fmt.Errorf("the webhook answered %d, a redirect", code), "redirects are not followed; give the final URL")
	case code/100 != 2:
		return fmt.Errorf("the webhook answered %d: %s", code, quote(string(reply), address))
	case n.Accepted == nil:
		return nil
	}
	// jq's own error is not shown: it quotes the reply cut short, where redaction could miss a token.
	switch accepted, err := n.Accepted.Bool(jsonOrText(reply), time.Now()); {
	case err != nil:
		return fmt.Errorf("accepted gave neither true nor false for the reply: %s", quote(string(reply), address))
	case !accepted:
		return fmt.Errorf("the webhook did not accept the alert: %s", quote(string(reply), address))
	}
	return nil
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
