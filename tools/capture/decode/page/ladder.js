// One connection's packets as a ladder, its map, and the details of a row.

const PAUSE = 1e6; // nanoseconds between packets that are worth noticing

function baseTone({ name }) {
	if (name.startsWith("CM_")) return "cm";
	if (name.endsWith("_NAK")) return "nak";
	if (name.includes("RESPONSE") || name.includes("ATOMIC_ACK")) return "data";
	return name.endsWith("_ACK") ? "ack" : "request";
}

const goesBack = ({ absent, packet }) => (absent ?? packet).back;

function rowLabel({ packet, absent }) {
	if (absent) return [absent.isResponse ? "response" : "request", `psn=${absent.psn}, not in the capture`];
	return [packet.name.replace(/^(RC|UC|UD|XRC)_/, ""), packet.summary];
}

function noteText({ packet: { repeat }, findings }, rule) {
	if (rule === LOST) return "lost: " + findings.find((finding) => finding.rule === LOST).kind;
	return rule.name === "retransmission" && repeat?.frame ? `repeats ${repeat.frame} after ${duration(repeat.after)}` : rule.name;
}

function drawLadderRow(row) {
	const { packet, absent, delay, rules, mark } = row;
	const [name, summary] = rowLabel(row);
	const notes = rules.map((rule) => tag(rule, noteText(row, rule)));
	const node = element(
		"div",
		`row columns ${mark ?? baseTone(packet)}`,
		element("span", "", absent ? "" : frameName(packet)),
		element("span", "", absent ? "" : seconds(packet.time)),
		element("span", delay >= PAUSE ? "pause" : "", delay === undefined ? "" : duration(delay)),
		element("div", "lane", element("div", "label", element("b", "", name), " " + summary), element("div", "arrow")),
		element("span", "notes", ...notes),
	);
	const again = !absent && (packet.repeat || rules.some((rule) => rule.name === "cm-retry"));

	for (const [state, isOn] of Object.entries({ back: goesBack(row), absent, marked: mark, again, lost: rules.includes(LOST) }))
		node.classList.toggle(state, Boolean(isOn));
	node.title = [`${name} ${summary}`, ...notes.map((note) => note.textContent)].join("\n");
	return node;
}

function ladderRowText(row) {
	const { packet, absent, rules } = row;
	const { ends } = packet.connection;
	const when = absent ? ["", ""] : [frameName(packet), seconds(packet.time)];
	const way = (goesBack(row) ? [...ends].reverse() : ends).join(" > ");

	return [...when, way, rowLabel(row).join(" "), ...rules.map((rule) => noteText(row, rule))].join("\t");
}

// The marks of the whole connection, the worst on top. Drawn once, since there may be many.
function drawOverview({ rows, marked }) {
	const canvas = document.createElement("canvas");
	const context = canvas.getContext("2d");

	canvas.height = $("map").height = Math.max(1, $("scroller").clientHeight);
	const scale = Math.min(ROW, canvas.height / rows.length);
	for (const tone of [...TONES].reverse()) {
		context.fillStyle = colour(tone);
		for (const { mark, index } of marked) if (mark === tone) context.fillRect(3, Math.floor(index * scale), 8, Math.max(2, scale - 1));
	}
	return { canvas, scale };
}

function drawMap({ canvas, scale }) {
	const { scrollTop, clientHeight } = $("scroller");
	const map = $("map").getContext("2d");

	map.clearRect(0, 0, 14, canvas.height);
	map.drawImage(canvas, 0, 0);
	map.strokeStyle = colour("ink");
	if (scale < ROW) map.strokeRect(0.5, Math.floor((scrollTop / ROW) * scale) + 0.5, 13, Math.max(4, (clientHeight / ROW) * scale));
}

const card = (tone, name, text, ...evidence) =>
	element("div", `finding ${tone}`, element("b", "", name), ": " + text, element("small", "", ...evidence));

function drawFinding({ rule, expected, seen, text, psn, shownBy }, { repeat }) {
	if (rule === LOST) return card(rule.tone, "lost", text, `PSN ${psn}, shown by `, shownBy ? frameLink(shownBy) : "the end of the capture");
	if (rule.name === "retransmission" && repeat?.frame)
		return card(rule.tone, rule.name, rule.text, "repeats ", frameLink(repeat.frame), ` after ${duration(repeat.after)}`);
	return card(rule.tone, rule.name, rule.text, expected ? `expected ${expected}, seen ${seen}` : seen);
}

function drawHeaders(packet) {
	const headers = new Map();

	packet.shape.fields.forEach(([header, name, digits], place) => {
		const value = valueAt(packet, place);
		const text = digits && typeof value === "number" ? hex(value, digits) : String(value);
		if (!headers.has(header)) headers.set(header, element("dl", ""));
		headers.get(header).append(element("dt", "", name), element("dd", "", text));
	});
	const [whole, ...transport] = headers;
	transport.sort(([a], [b]) => (b === "cm") - (a === "cm"));
	return [...transport, whole].flatMap(([header, list]) => [element("h3", "", header || "Packet"), list]);
}

function drawDetails({ packet, absent, findings }, operation) {
	const cards = findings.map((finding) => drawFinding(finding, packet));

	if (absent) return [element("h2", "loss", "Not in the capture"), element("small", "", `Before frame ${frameName(packet)}`), ...cards];
	return [
		element("h2", baseTone(packet), packet.name),
		element("small", "", `Frame ${frameName(packet)}, at ${(packet.time / 1e9).toFixed(9)} s`),
		...cards,
		...(operation ? [drawOperationCard(operation)] : []),
		...drawHeaders(packet),
	];
}
