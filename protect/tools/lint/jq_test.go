package lint

import (
	"strings"
	"testing"

	"protect/protect/rules"
	"protect/protect/testkit/lab"
)

func TestWhichCheckFindsACondition(t *testing.T) {
	for condition, want := range map[string]string{
		`now > .head_message_timestamp + 120`:                                     "warning jq/true-of-null",
		`.head_message_timestamp < now - 120`:                                     "warning jq/true-of-null",
		`.head_message_timestamp as $t | $t + 120 >= now | not`:                   "warning jq/true-of-null",
		`now - (.head_message_timestamp // 0) > 120`:                              "warning jq/true-of-null",
		`.consumers > 0 and now > .head_message_timestamp + 120`:                  "warning jq/true-of-null",
		`.messages >= .arguments["x-max-length"]`:                                 "warning jq/true-of-null",
		`.message_stats.ack_details.rate < 1`:                                     "warning jq/true-of-null",
		`.message_stats.redeliver != 0`:                                           "warning jq/true-of-null",
		`(.message_stats // {}).ack < 1`:                                          "warning jq/true-of-null",
		`.head_message_timestamp != null and now > .head_message_timestamp + 120`: "",
		`.messages > 0 and .message_stats.ack_details.rate < 1`:                   "",
		`now - (.head_message_timestamp // now) > 120`:                            "",
		`(.message_stats.ack // 0) < 1`:                                           "",
		`.message_stats.redeliver > 100 or .consumers < 1`:                        "",
		`.policy == null`:                     "",
		`.policy != "ha"`:                     "",
		`.policy | not`:                       "",
		`.consumers < 2`:                      "",
		`.messages_delayed > 10`:              "",
		`.messages_parked > 10`:               "warning jq/fields",
		`now - .head_message_timestamp > 120`: "warning jq/result",
		`.mesages < 10`:                       "error jq/fields",
		`. as $q | $q.message_stats.akc > 1`:  "error jq/fields",
		`getpath(["ack"]) > 1`:                "error jq/fields",
	} {
		file, err := rules.Parse("r.toml", "/", "[[rule]]\nqueue = 'Q'\nalerts.x = '"+condition+"'")
		lab.Must(t, err)
		var got []string
		for _, p := range Check(file) {
			got = append(got, string(p.Severity), p.Check)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %q", condition, Check(file), want)
		}
	}
}
