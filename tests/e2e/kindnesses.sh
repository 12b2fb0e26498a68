#!/bin/bash
# Each kindness saves a careless program, --strict notes that, and --no-kindness lets it fail.
# links: default
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/lib/e2e.sh"
careless=$HELPERS/../nics/careless
need rping "$careless"

topology address
allow_explanation ''
kindnesses=(late-listener closed-channel last-ack last-dreq)

# try KINDNESS [UROCE-FLAG...]
try() {
	local name=$1 other others=()

	shift
	for other in "${kindnesses[@]}"; do
		[[ $other == "$name" ]] || others+=(--no-kindness "$other")
	done
	run on client "$@" "${others[@]}" -- "$careless" "${name/-/_}/saved"
	expect_no on 'note:'
	run noted client "$@" --strict -- "$careless" "${name/-/_}/saved"
	expect noted "uroce: strict: note: .* --no-kindness $name\.$"
	run off client "$@" --strict --no-kindness "$name" -- "$careless" "${name/-/_}/unsaved"
	expect_no off 'note:'
}

try late-listener
try closed-channel
try last-ack --fault 'drop op=ACK nth=1' --fault 'drop op=SEND after=1'
try last-dreq --fault 'drop op=DREQ nth=1' --cm-timeout 3600000

run all client --no-kindness all -- "$careless" late_listener/unsaved closed_channel/unsaved
run keyed client --nic no-kindness=closed-channel -- "$careless" closed_channel/unsaved

# The listener's own flags decide, whatever those of the device's other processes.
start_cm_server -- rping -s -p 7000
run mixed client --no-kindness late-listener -- "$careless" late_listener/unsaved
stop server
start_cm_server --no-kindness all -- rping -s -p 7000
run mixed client -- "$careless" late_listener/saved
stop server
