# The server's side of a pass. /bin/sh reads this on its standard input, so no name in it
# is on a command line for "pkill -f" to find. It writes no file, so a full disk does not
# stop a restart. Variables start with _ to stay clear of those the profile exports.
# $_mark, $_cr, $_bom, $_bom16 and $_spare are set ahead of this text.

# 3 carries replies, and 4 ends when protect stops waiting. A lock inherited from
# flock(1) must not reach the programs.
exec 3>&1 4<&0 2>/dev/null 5>&- 6>&- 7>&- 8>&- 9>&-

# say JOB KIND [TEXT] is one short write, so that the replies of jobs do not mix.
say() { printf '%s %s %s %s\n' "$_mark" "$1" "$2" "${3-}" >&3; }

# check JOB FOLDER SCRIPT enters the folder and reads the script's first line.
check() {
	cd "$HOME" || cd /
	[ -d "$2" ] || { say "$1" refused folder; return 1; }
	cd "$2" || { say "$1" refused enter; return 1; }
	[ -n "$3" ] || return 0
	[ -f "$3" ] || { say "$1" refused script; return 1; }
	[ -r "$3" ] || [ -x "$3" ] || { say "$1" refused read; return 1; }
	_first=
	IFS= read -r _first <"$3"
	case $_first in
	?ELF*) ;;
	"$_bom"* | "$_bom16"*) say "$1" refused bom; return 1 ;;
	*"$_cr") say "$1" refused crlf; return 1 ;;
	'#!'*)
		set -f
		set -- "$1" ${_first#??}
		[ -x "${2:-/bin/sh}" ] || { say "$1" refused interpreter; return 1; }
		;;
	esac
}

probe() {
	check "$@" && say "$1" exit 0
	say "$1" end
}

# A session of its own keeps a script's "kill 0" from the other jobs.
become() {
	command -v setsid >/dev/null && exec setsid "$@"
	exec "$@"
}

# shell_text TEXT SHELL... runs TEXT without showing it on a command line.
shell_text() {
	export _text="unset _text; $1"
	shift
	become "$@"
}

# script FILE ARG...
script() {
	case $_first in
	'#!'*[!\ ]*) _with=${_first#??} ;;
	*)
		# A binary has zero bytes. Text goes to bash if there is one, as it would by hand.
		[ -r "$1" ] || become "$@"
		case $(od -An -N128 -tx1 <"$1") in *' 00'*) become "$@" ;; esac
		_with=$(command -v bash) || _with=/bin/sh
		_first=
		;;
	esac
	set -f
	case "$_with " in *[/\ ]sh\ * | *[/\ ][bd]ash\ * | *[/\ ]ksh\ *)
		if LC_ALL=C grep -q '^[^#]*pkill.* -[a-z-]*f' <"$1"; then
			_with=${_with% -} && _with=${_with% --}
			shell_text "$_spare" $_with -c 'eval "$_text"' "$@"
		fi
		;;
	esac
	[ -n "$_first" ] && [ -x "$1" ] && become "$@"
	become $_with "$@"
}

# launch JOB FOLDER SCRIPT ARG... or launch JOB FOLDER '' COMMAND
launch() {
	check "$@" || exit
	say "$1" started
	exec </dev/null 2>&1 3>&- 4<&-
	[ -n "$3" ] || shell_text "$4" /bin/sh -c 'eval "$_text"'
	shift 2
	script "$@"
}

# report STATUS JOB FOLDER SCRIPT. A script with CRLF on later lines only may work, so it is
# run, and they are named if it fails.
report() {
	if [ "$1" != 0 ] && [ -n "$4" ] && cd "$HOME" && cd "$3" && LC_ALL=C grep -Iq "$_cr\$" <"$4"; then
		say "$2" exit "$1 crlf"
	else
		say "$2" exit "$1"
	fi
}

# The mark ends the output, since a child may hold the pipe open for ever. Some seds read
# one line ahead.
mark() { printf '\n%s\n\n' "$_mark"; }

# collect JOB sends the end of the output up to the mark. From then on cat discards it, so
# a program that writes there later neither blocks, nor gets SIGPIPE, nor fills a disk.
collect() {
	export LC_ALL=C
	(ulimit -v 524288; exec sed -n "/$_mark/q;p") | tail -c 2100 |
		(while IFS= read -r _line; do say "$1" line "$_line"; done)
	exec 5<&0
	cat <&5 >/dev/null 3>&- 4<&- 5<&- &
	say "$1" end
}

# Jobs are joined with | and not &, which would leave their programs deaf to SIGINT.
job() {
	{
		{ read -r _line <&4; mark; } &
		(launch "$@")
		(report $? "$@")
		mark
	} | collect "$1"
}
