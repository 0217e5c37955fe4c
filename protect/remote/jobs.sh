# The server's side of a pass. /bin/sh reads this on its standard input, so no name in it
# is on a command line for "pkill -f" to find. It writes no file, so a full disk does not
# stop a restart. Variables start with _ to stay clear of those the profile exports.
# $_mark, $_cr, $_bom and $_bom16 are set ahead of this text.

# 3 carries replies, and 4 ends when protect stops waiting. A lock inherited from
# flock(1) must not reach the programs.
exec 3>&1 4<&0 2>/dev/null 5>&- 6>&- 7>&- 8>&- 9>&-
set -f

# say JOB KIND [TEXT] is one short write, so that the replies of jobs do not mix.
say() { printf '%s %s %s %s\n' "$_mark" "$1" "$2" "${3-}" >&3; }

# refuse JOB WHY [NAME] fails, so that "test || refuse … || return" ends a check.
refuse() { say "$1" refused "$2 ${3-}"; return 1; }

go_home() { cd "$HOME" || cd /; }

# enter JOB FOLDER
enter() {
	[ -d "$2" ] || refuse "$1" folder || return
	cd "$2" || refuse "$1" enter
}

# check_script JOB SCRIPT leaves the script's first line in $_first.
check_script() {
	[ -f "$2" ] || refuse "$1" script || return
	[ -r "$2" ] || [ -x "$2" ] || refuse "$1" read || return
	_first=
	IFS= read -r _first <"$2"
	case $_first in
	?ELF*) ;;
	"$_bom"* | "$_bom16"*) refuse "$1" bom ;;
	*"$_cr") refuse "$1" crlf ;;
	'#!'*) check_interpreter "$1" ${_first#??} ;;
	esac
}

# check_interpreter JOB WORD... takes the words of a #! line.
check_interpreter() {
	[ -x "${2:-/bin/sh}" ] || refuse "$1" interpreter || return
	case "${2-} ${3-}" in
	*/env\ -* | */env\ *=*) ;;
	*/env\ ?*) command -v "$3" >/dev/null || refuse "$1" interpreter ;;
	esac
}

# probe_script JOB FOLDER SCRIPT
probe_script() {
	go_home
	enter "$1" "$2" && check_script "$1" "$3" || return
	[ -r "$3" ] || say "$1" partial
	say "$1" exit 0
}

# probe_command JOB FOLDER COMMAND PROGRAM CD... looks for the command's first PROGRAM, if
# that is known, in the folder that the command's own cds lead to.
probe_command() {
	_job=$1 _program=$4
	go_home
	enter "$1" "$2" || return
	_fault=$(printf '%s\n' "$3" | /bin/sh -n 2>&1) || refuse "$1" syntax "$_fault" || return
	shift 4
	for _folder do
		cd "$_folder" >/dev/null || refuse "$_job" cd "$_folder" || return
	done
	case $_program in
	'') ;;
	*/*) [ -f "$_program" ] && [ -x "$_program" ] ;;
	*) command -v "$_program" >/dev/null ;;
	esac || refuse "$_job" program "$_program" || return
	say "$_job" partial
	say "$_job" exit 0
}

# find_handle [PID] sets $_handle to a name for a process, by default this subshell, that no
# other has, also after a reboot. It is empty if the process has ended. On Linux it is the
# process's id, the tick that it began in, and the boot's id.
find_handle() {
	_handle=
	if read -r _stat </proc/self/stat; then
		[ $# = 0 ] || _stat=$(cat "/proc/$1/stat") || return
		read -r _boot </proc/sys/kernel/random/boot_id
		set -- "${_stat%% *}" ${_stat##*') '}
		[ "$2" = Z ] || _handle=$1-${21}-${_boot%%-*}
	else
		[ $# != 0 ] || set -- "$(exec /bin/sh -c 'echo $PPID')" # $$ is not the subshell's id
		set -- "$1" $(LC_ALL=C TZ=UTC0 ps -o stat= -o lstart= -p "$1")
		case ${2-Z} in Z*) ;; *) _handle=$1-$7$4$5-$6 ;; esac
	fi
}

# A session of its own keeps a script's "kill 0" from the other jobs.
become() {
	set +f
	command -v setsid >/dev/null && exec setsid "$@"
	exec "$@"
}

# become_shell TEXT SHELL... runs TEXT without showing it on a command line.
become_shell() {
	export _text="unset _text; $1"
	shift
	become "$@" -c 'eval "$_text"'
}

# become_script WORDS takes the script and its arguments, quoted.
become_script() {
	_words=$1
	eval "set -- $_words"
	case $_first in '#!'*[!\ ]*)
		[ -x "$1" ] && become "$@"
		become ${_first#??} "$@"
		;;
	esac
	# Typed into bash, a text without a #! line is run by a copy of that bash, which does not
	# take the script's name.
	_shell=/bin/sh
	command -v bash >/dev/null && _shell='bash --norc'
	[ -x "$1" ] && become_shell "$_words" $_shell
	become $_shell "$@"
}

# launch JOB FOLDER SCRIPT TEXT UNLESS NAME=VALUE... runs the words of a script, or else a
# command, unless the process with the handle UNLESS is still there.
launch() {
	_script=$3 _run=$4
	if [ -n "$5" ]; then
		find_handle "${5%%-*}"
		[ "$_handle" != "$5" ] || refuse "$1" running || exit
	fi
	go_home
	enter "$1" "$2" || exit
	[ -z "$3" ] || check_script "$1" "$3" || exit
	find_handle # the job takes this process over
	say "$1" started "$_handle"
	shift 5
	for _variable do export "$_variable"; done
	exec </dev/null 2>&1 3>&- 4<&-
	[ -n "$_script" ] || become_shell "$_run" /bin/sh
	become_script "$_run"
}

# report STATUS JOB FOLDER SCRIPT. A script with CRLF on later lines only may work, so it is
# run, and they are named if it fails.
report() {
	if [ "$1" != 0 ] && [ -n "$4" ] && go_home && cd "$3" && LC_ALL=C grep -Iq "$_cr\$" <"$4"; then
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
