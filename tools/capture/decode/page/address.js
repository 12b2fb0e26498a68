// The place in the address: "#16", "#16&before=1" for a row without a frame, "#16&operations=-latency".

const ADDRESS_PAUSE = 120; // milliseconds; browsers refuse a page that changes its address too often
const address = { wanted: null, isResting: false };

function readAddress() {
	const [frame, ...rest] = location.hash.slice(1).split("&");
	const options = new URLSearchParams(rest.join("&"));

	address.wanted = null;
	return { frame, before: Number(options.get("before")), order: options.get("operations") };
}

function flushAddress() {
	address.isResting = address.wanted !== null;
	if (!address.isResting) return;
	history.replaceState(null, "", address.wanted);
	address.wanted = null;
	setTimeout(flushAddress, ADDRESS_PAUSE);
}

function writeAddress(row, order) {
	const before = row?.absent ? `&before=${row.packet.row.index - row.index}` : "";

	address.wanted = `#${row ? frameName(row.packet) : ""}${before}${order ? "&operations=" + order : ""}`;
	if (!address.isResting) flushAddress();
}
