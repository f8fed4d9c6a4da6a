# Holds a lab host for one campaign, and puts it back in order when pqtap ends, dies or falls silent.
# Arguments: what to tell a rival (a JSON line), a token within that line, and the seconds of silence to bear.
#
# Its files are in /run/pqtap, which a reboot clears together with the settings:
#   lock        held on descriptor 8
#   owner       the holder's line
#   running     open as descriptor 9 in all that pqtap starts, which is how leftovers are found
#   undo        one shell command a line, each written before its change is made
#   lent-*      a user's own certificates and key
#   unrestored  the undo commands that failed, until pqtap has been told

owner=$1 token=$2 patience=$3
export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"
trap '' HUP PIPE

programs() {
    for descriptor in /proc/[0-9]*/fd/9; do
        # shellcheck disable=SC3013 # dash, bash and BusyBox all have -ef
        [ "$descriptor" -ef running ] && process=${descriptor#/proc/} && echo "${process%%/*}"
    done
}

stop_programs() {
    for signal in TERM KILL; do
        left=$(programs)
        [ -n "$left" ] || return 0
        # shellcheck disable=SC2086 # a list of numbers
        kill -s "$signal" $left 2>/dev/null
        for _ in $(seq 30); do
            [ -n "$(programs)" ] || break
            sleep 0.1
        done
    done
}

restore() {
    stop_programs
    if [ -e undo ]; then
        tac undo | while IFS= read -r command; do
            sh -c "$command" </dev/null >/dev/null 2>&1 && continue
            echo "{\"event\":\"unrestored\",\"base64\":\"$(printf %s "$command" | base64 -w0)\"}" >>unrestored
        done
        rm undo
    fi
    [ -e unrestored ] && cat unrestored && rm unrestored
}

for tool in flock timeout tac base64; do
    command -v "$tool" >/dev/null || { echo "$tool is missing: install util-linux and coreutils" >&2; exit 1; }
done
mkdir -p /run/pqtap && cd /run/pqtap && touch running && exec 8>>lock || exit 1
echo # ends whatever the login shell has printed

if ! flock -w 1 8; then
    if grep -qsF "$token" owner; then
        stop_programs # The holder is this campaign's, behind a dead connection. It ends with its reader.
    elif cat owner 2>/dev/null; then
        exit
    fi
    flock -w 50 8 || { echo "another pqtap has not finished restoring the host" >&2; exit 1; }
fi
printf '%s\n' "$owner" >owner
trap 'rm -f owner; restore; echo "{\"event\":\"done\"}"' EXIT
trap exit TERM INT

restore
echo '{"event":"ready"}'
while timeout "$patience" sh -c 'read -r beat' 8>&- 9<running; do :; done
