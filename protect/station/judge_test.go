//go:build unix

package station

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"protect/protect/testkit/lab"
)

func (s *station) verdicts() map[string]string {
	all := map[string]string{}
	lab.Must(s, s.DryRun("", func(action, file, reason string) { all[file] = action + ": " + reason }))
	return all
}

func TestVerdicts(t *testing.T) {
	fresh := "Z_AGME_I_53505_" + time.Now().UTC().Add(-71*time.Hour).Format(nameTime) + "_O_FRESH.xml"
	const justNow, longAgo = time.Duration(0), time.Hour
	for _, c := range []struct {
		name, text string
		age        time.Duration
		want       string
	}{
		{named("A.xml"), "<a/>", justNow, "send: as A"},
		{strings.ToLower(named("A.xml")), "<a/>", justNow, "send: as A"},
		{named("A.XML"), "<a>", 31 * time.Second, "wait: until it has been unchanged for 1m: it is not well-formed XML: line 1: it ends inside <a>"},
		{named("A.xml"), "<a>", longAgo, "reject: it is not well-formed XML"},
		{named("A.txt"), "x", justNow, "wait: until it has been unchanged for 30s"},
		{named("A.txt"), "x", 31 * time.Second, "send"},
		{named("A.txt"), "x", -8 * time.Hour, "send"},
		{named("A~0a1b2c3d.xml"), "<a/>", justNow, "send: as A"},
		{"A_SMCI01BABJ040000_C_BABJ_20270104000312.txt", "x", longAgo, "send: as A"},
		{named("A.txt"), "", 31 * time.Second, "wait"},
		{named("A.txt"), "", longAgo, "reject: it is empty"},
		{named("A.xml.TMP"), "<a/>", longAgo, ""},
		{named("A.part"), "x", longAgo, ""},
		{"." + named("A.xml"), "<a/>", longAgo, ""},
		{fresh, "<a/>", longAgo, "send"},
		{named("FRESH.xml"), "<a/>", justNow, "expire: by its name it is"},
		{"notes.txt", "x", justNow, "wait"},
		{"notes.txt", "x", longAgo, "reject: the name is not Z_CLASS"},
		{"Z_OCEN_I_53505_20200410081100_O_MAT.xml", "<a/>", justNow, "reject: the name matches no type"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStation(t, nil, `settle = "30s"`)
			s.age(lab.Write(t, filepath.Join(s.Inbox, c.name), c.text, 0o644), c.age)
			if got := s.verdicts()[untagged(c.name)]; !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOddThingsInTheInbox(t *testing.T) {
	s := newStation(t, nil, `settle = "1ms"`)
	secret := lab.Write(t, s.dir+"/secret", "<a/>", 0o600)
	lab.Must(t, os.Symlink(secret, filepath.Join(s.Inbox, named("LINK.xml"))))
	lab.Must(t, syscall.Mkfifo(filepath.Join(s.Inbox, named("PIPE.xml")), 0o644))
	inner := lab.Write(t, filepath.Join(s.Inbox, named("FOLDER.xml"), named("A.xml")), "<a/>", 0o644)
	lab.Must(t, os.Truncate(lab.Write(t, filepath.Join(s.Inbox, named("HUGE.bin")), "", 0o644), 1<<40))
	lab.Eventually(t, patience, "them to settle", func() bool { s.send(); return len(s.names(inbox)) == 0 })
	s.holds(Counts{Rejected: 3})
	for _, path := range []string{secret, inner} {
		_, err := os.Stat(path)
		lab.Must(t, err)
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	s := newStation(t, nil)
	long := strings.Repeat("n", 255)
	for _, text := range []string{"1", "2", "1", "1", "2"} {
		for _, name := range []string{"bad", long, named("FRESH.txt"), named("A.txt")} {
			s.drop(name, text)
		}
		wantError(t, s.Send(t.Context()), "cannot use amqp://")
	}
	s.holds(Counts{Rejected: 10, Expired: 5, Sending: 4, Duplicate: 1})
}

func TestAgeCountsWhenFirstSeen(t *testing.T) {
	s := newStation(t, nil)
	name := "Z_AGME_I_53505_" + time.Now().UTC().Add(-time.Hour).Format(nameTime) + "_O_FRESH.xml"
	s.drop(name, "<a/>")
	wantError(t, s.Send(t.Context()), "cannot use amqp://")
	s.Types[1].MaxAge = time.Minute
	equal(t, s.verdicts(), map[string]string{name: "send: as A"})
}

func TestInboxLinkedIntoTheArchive(t *testing.T) {
	s := newStation(t, nil)
	lab.Must(t, os.Symlink("inbox", s.dir+"/sendback"))
	wantError(t, s.Send(t.Context()), "are the same folder")
}

func TestNames(t *testing.T) {
	for name, want := range map[string]string{
		"Z_AGME_I_53505_20200410081100_O_MAT.xml":                 "false 53505 2020-04-10 08:11:00 ",
		"Z_AGME_C_BCLZ_20181011003900_O_GRASS.TXT":                "true BCLZ 2018-10-11 00:39:00 ",
		"Z_SURF_I_58342_20181121040000_O_AWS_FTM-CCA.txt":         "false 58342 2018-11-21 04:00:00 CCA",
		"Z_SURF_I_V0002-REG_20190408020000_O_AWS-RD_FTM.txt":      "false V0002-REG 2019-04-08 02:00:00 ",
		"Z_SURF_I_57625_20181006150800_R_AWS_FTM.XML":             "false 57625 2018-10-06 15:08:00 ",
		"Z_RADR_I_Z9898_20190828181529_O_DOR_SAD_CAP_FMT.bin.bz2": "false Z9898 2019-08-28 18:15:29 ",
		"Z_NAFP_C_BABJ_20231207000000_P_CMA-GEPS-GLB-024.grib2":   "true BABJ 2023-12-07 00:00:00 ",
		"Z_RADR_I_Z9898_20190828181529_O_DOR-ccx.bin.bz2":         "false Z9898 2019-08-28 18:15:29 CCX",
		"Z_RADR_I_Z9898_20190828181529_O_DOR-CCY.bin":             "false Z9898 2019-08-28 18:15:29 ",
		"Z_AGME_I_53505_20200230081100_O_MAT.xml":                 "20200230081100 in the name is not a date and time",
		"Z_AGME_I_53505_20200410081100_O_a:b.xml":                 `the name has one of / \ : * ? " < > |`,
		"Z_AGME_X_53505_20200410081100_O_MAT.xml":                 "the name is not Z_CLASS_I|C_ORIGIN_yyyyMMddHHmmss_KIND_FREE.ext, nor a WMO name",
		"A_SMCI01BABJ040000CCB_C_BABJ_20270104000312.txt":         "true BABJ 2027-01-04 00:03:12 CCB",
		"A_ISMN02EDZW040000_C_EDZW_------040000--_7.bin.gz":       "true EDZW 0001-01-01 00:00:00 ",
		"Z__C_RJTD_20270104000000_GSM_GPV_Rgl_grib2.bin":          "true RJTD 2027-01-04 00:00:00 ",
		"W_CN-CMA-Beijing,SYNOP,57816_C_BABJ_20270104000000.bufr": "true BABJ 2027-01-04 00:00:00 ",
	} {
		parsed, err := parseName(name)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%t %s %s %s", parsed.ofCentre, parsed.origin, parsed.time.Format(time.DateTime), parsed.correction)
		}
		equal(t, got, want)
	}
}

func FuzzName(f *testing.F) {
	f.Add(named("MAT-CCA.bin.bz2"))
	f.Add(`1 2 3 sendback "a b"`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parseName(text); err == nil {
			equal(t, untagged(tagged(text, []byte("1234"))), text)
			equal(t, filepath.Dir(filepath.Join("in", text)), "in")
		}
		if e, ok := parseEntry(text); ok {
			again, _ := parseEntry(e.String())
			equal(t, again == e, true)
			equal(t, filepath.Dir(filepath.Join("in", e.stored)), "in")
		}
	})
}
