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

// trap sends values to a Zabbix server or proxy, and returns how many it refused.
func trap(ctx context.Context, address string, values []item) (refused int, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err = writeRequest(conn, values); err == nil {
			refused, err = readReply(conn)
		}
	}
	if err != nil && ctx.Err() != nil {
		err = errLate
	}
	if err != nil {
		return 0, fmt.Errorf("cannot send to %s: %w", address, err)
	}
	return refused, nil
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

func readReply(r io.Reader) (refused int, err error) {
	var h header
	if err = binary.Read(r, binary.LittleEndian, &h); err != nil || h.Magic != magic {
		return 0, text.Hint(errors.New("the reply is not from a Zabbix server"), "name the trapper port of a server or proxy, usually 10051")
	}
	r = io.LimitReader(r, int64(h.Size))
	if h.Flags&flagCompressed != 0 {
		r, err = zlib.NewReader(r)
	}
	var reply struct{ Response, Info string }
	if err == nil {
		err = json.NewDecoder(io.LimitReader(r, text.MiB)).Decode(&reply)
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read the reply: %w", err)
	}
	if _, err = fmt.Sscanf(reply.Info, "processed: %d; failed: %d", new(int), &refused); err != nil || reply.Response != "success" {
		return 0, fmt.Errorf("it answered %s", quote(reply.Response+": "+reply.Info))
	}
	return refused, nil
}
