# Runs the script $0 with a pkill that spares it: E.0001.sh may well "pkill -f E.0001".
# Unless the script itself would be hit, the real pkill does the work.
pkill() {
	_signal=TERM
	_spare_find "$@"
	case " $_found " in *[!0-9]$$[!0-9]*) ;; *) command pkill "$@"; return ;; esac
	for _pid in $_found; do
		[ "$_pid" = $$ ] || kill "-${_signal#SIG}" "$_pid" 2>/dev/null || :
	done
}
_spare_find() {
	_last=
	for _arg do
		shift
		case $_last/$_arg in
		--signal/*) _signal=$_arg ;;
		*/--signal) ;;
		/--signal=*) _signal=${_arg#*=} ;;
		/-[0-9]* | /-[A-Z][A-Z]*) _signal=${_arg#-} ;;
		*) set -- "$@" "$_arg" ;;
		esac
		case $_arg in --signal) _last=$_arg ;; *) _last= ;; esac
	done
	_found=$(exec pgrep "$@" 2>/dev/null) || :
}
. "$0"
