// What is typed into Search and Go to frame. What makes no sense throws a Refusal.

class Refusal extends Error {}

const SEARCHED_FIELDS = { psn: /psn$/, qp: /qpn?$/, key: /key$/ };

// Decimal, perhaps in groups of three, or hex. NaN for anything else.
function parseNumber(text) {
	return /^(\d+|0x[\da-f]+|\d{1,3}([,_'\s]\d{3})+)$/i.test(text) ? Number(text.replace(/[,_'\s]/g, "")) : NaN;
}

// "16", or "16.2" for a packet within a frame. A frame that is not shown gives the next that is.
function findFrame({ packets }, text) {
	const [, whole, part] = /^#?(.*?)(?:\.(\d+))?$/s.exec(text.trim());
	const [frame, segment] = [parseNumber(whole), Number(part ?? 0)];

	if (!(frame >= 1)) throw new Refusal("That is not a frame number");
	const packet = packetFrom(packets, frame, segment);
	if (part && (packet?.frame !== frame || packet.segment !== segment || !segment)) throw new Refusal(`Frame ${grouped(frame)} has no packet ${part}`);
	if (!packet) throw new Refusal(`The last frame here is ${grouped(packets.at(-1).frame)}`);
	return { packet, isExact: packet.frame === frame };
}

// The rows with that number in a field of that kind, or of any of the kinds.
function findRows({ packets, marked }, text) {
	const [, kind, number] = /^(?:[rq]?_?(psn|qp|key)n?\s*[=:]?\s*)?(.*)$/s.exec(text.trim().toLowerCase());
	const value = parseNumber(number);
	const patterns = kind ? [SEARCHED_FIELDS[kind]] : Object.values(SEARCHED_FIELDS);
	const places = new Map();

	if (Number.isNaN(value)) throw new Refusal("Give a number, or psn 12, qp 0x11 or key 0x2a");
	const rows = packets.filter((packet) => {
		const { shape } = packet;
		if (!places.has(shape)) places.set(shape, shape.fields.flatMap(([, name], i) => (patterns.some((p) => p.test(name)) ? [i] : [])));
		return places.get(shape).some((place) => valueAt(packet, place) === value);
	}).map(({ row }) => row);
	const absent = (kind ?? "psn") === "psn" ? marked.filter((row) => row.absent?.psn === value) : [];
	if (!rows.length && !absent.length) throw new Refusal("No packet has that");
	return rows.concat(absent).sort(byPlace);
}
