package notify

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	"protect/protect/rules"
	"protect/protect/text"
)

// header starts each message of Zabbix's sender protocol.
type header struct {
	Magic           [4]byte
	Flags           byte
	Size, PlainSize uint32
}

const flagProtocol, flagCompressed = 1, 2

var magic = [4]byte([]byte("ZBXD"))

// maxRedirects is more than a proxy group needs, even while it moves a host.
const maxRedirects = 3

// trapperReply is Zabbix's answer to the values of one request.
type trapperReply struct {
	Response, Info string

	// Since version 7, a member of a proxy group names the one that has the host.
	Redirect *struct{ Address string }
}

// trap sends values to a Zabbix server or proxy, and returns how many it refused.
func trap(ctx context.Context, address string, values []item) (refused int, err error) {
	reply, route, err := follow(ctx, address, values)
	if err == nil {
		refused, err = reply.refused()
	} else if ctx.Err() != nil {
		err = errLate
	}
	if err != nil {
		return 0, fmt.Errorf("cannot send to %s: %w", strings.Join(route, ", which redirects to "), err)
	}
	return refused, nil
}

// follow returns the first reply that is no redirect, and the addresses that it went to.
func follow(ctx context.Context, address string, values []item) (reply trapperReply, route []string, err error) {
	for range maxRedirects + 1 {
		route = append(route, address)
		reply, err = sendValues(ctx, address, values)
		if err != nil || reply.Redirect == nil {
			return reply, route, err
		}
		address, err = redirectAddress(reply.Redirect.Address)
		if err != nil {
			return reply, route, err
		}
	}
	return reply, route, errors.New("the proxies do not agree on which of them has the host")
}

func sendValues(ctx context.Context, address string, values []item) (trapperReply, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return trapperReply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := writeRequest(conn, values); err != nil {
		return trapperReply{}, err
	}
	return readReply(conn)
}

// redirectAddress reads a proxy's "Address for active agents".
func redirectAddress(written string) (string, error) {
	if written == "" { // Zabbix calls this a reset
		return "", text.Hint(errors.New("the proxy does not know which member of its group has the host"),
			"it has probably lost contact with the Zabbix server")
	}
	if ip, err := netip.ParseAddr(written); err == nil && ip.Is6() {
		written = "[" + written + "]"
	}
	address, ok := rules.ZabbixAddress(written)
	if !ok {
		return "", fmt.Errorf("it redirects to %s, which is not an address", quote(written))
	}
	return address, nil
}

func writeRequest(w io.Writer, values []item) error {
	plain, err := json.Marshal(map[string]any{"request": "sender data", "data": values})
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	_, _ = packer.Write(plain) // a buffer cannot fail
	_ = packer.Close()
	start, err := binary.Append(nil, binary.LittleEndian, header{magic, flagProtocol | flagCompressed, uint32(packed.Len()), uint32(len(plain))})
	if err == nil {
		_, err = w.Write(append(start, packed.Bytes()...))
	}
	return err
}

func readReply(r io.Reader) (reply trapperReply, err error) {
	var h header
	err = binary.Read(r, binary.LittleEndian, &h)
	if err != nil || h.Magic != magic {
		return reply, text.Hint(errors.New("the reply is not from a Zabbix server"),
			"name the trapper port of a server or proxy, usually 10051")
	}
	r = io.LimitReader(r, int64(h.Size))
	if h.Flags&flagCompressed != 0 {
		r, err = zlib.NewReader(r)
	}
	if err == nil {
		err = json.NewDecoder(io.LimitReader(r, text.MiB)).Decode(&reply)
	}
	if err != nil {
		return reply, fmt.Errorf("cannot read the reply: %w", err)
	}
	return reply, nil
}

func (r trapperReply) refused() (int, error) {
	var processed, failed int
	_, err := fmt.Sscanf(r.Info, "processed: %d; failed: %d", &processed, &failed)
	if err != nil || r.Response != "success" {
		return 0, fmt.Errorf("it answered %s", quote(r.Response+": "+r.Info))
	}
	return failed, nil
}
