//go:build !linux && !windows

package station

import (
	"io/fs"
	"time"
)

func writerOf(string) writer { return writerUnknown }

func arrival(info fs.FileInfo) time.Time { return info.ModTime() }
