// Arranges page.c's records into connections, and draws the rows of one that are in view.
// Text reaches the document only as text nodes.
"use strict";

const ROW = 30; // pixels, as --row
const PAUSE = 1e6; // nanoseconds between packets that are worth noticing
const FIRST_VALUE = 8; // in a packet's record
const TONES = ["violation", "loss", "nak", "trouble", "unchecked"]; // worst first
const LOST = { name: "lost", tone: "loss", text: "the responder asked for this PSN again" };

const $ = (id) => document.getElementById(id);
const hex = (value, digits) => "0x" + value.toString(16).padStart(digits, "0");
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const byTone = (a, b) => TONES.indexOf(a.tone) - TONES.indexOf(b.tone);

function element(tag, className, ...children) {
	const node = document.createElement(tag);
	node.className = className;
	node.append(...children);
	return node;
}

function button(className, onclick, ...children) {
	return Object.assign(element("button", className, ...children), { onclick });
}

function duration(ns) {
	if (Math.abs(ns) < 1e6) return (ns / 1e3).toFixed(1) + "\u00b5s";
	return Math.abs(ns) < 1e9 ? (ns / 1e6).toFixed(1) + "ms" : (ns / 1e9).toFixed(2) + "s";
}

// Reading

function ruleTone(name, kind) {
	if (name === "missing-frames") return "loss";
	if (kind === "violation" || kind === "unchecked") return kind;
	return /-nak$|reject/.test(name) ? "nak" : "trouble";
}

function load() {
	const capture = { rules: [], shapes: {}, packets: [], findings: new Map(), flows: [] };
	const readers = {
		rule: ([, name, kind, text]) => capture.rules.push({ name, text, tone: ruleTone(name, kind) }),
		shape([, id, ...fields]) {
			const places = new Map(fields.map(([header, name], i) => [`${header}.${name}`, FIRST_VALUE + i]));
			capture.shapes[id] = { fields, places };
		},
		packet(record) {
			const [, frame, segment, time, owner, name, summary, shape] = record;
			capture.packets.push({ frame, segment, time, owner, name, summary, shape: capture.shapes[shape], record });
		},
		finding([, frame, segment, rule, expected, seen]) {
			const key = `${frame}.${segment}`;
			if (!capture.findings.has(key)) capture.findings.set(key, []);
			capture.findings.get(key).push({ rule: capture.rules[rule], expected, seen });
		},
		flow: ([, qp, service, peer]) => capture.flows.push({ qp, service, peer }),
		end: ([, offered, problem]) => Object.assign(capture, { offered, problem }),
	};
	for (const record of JSON.parse($("data").textContent)) readers[record[0]](record);
	$("data").remove();
	return capture;
}

const field = (packet, name) => packet.record[packet.shape.places.get(name)];
const endName = (address, qp) => (qp === undefined ? address : `${address} QP ${hex(qp, 6)}`);

// Which connection a packet is of, whether it goes right to left, and the QPs at left and right.
function place(capture, packet, flowOfExchange) {
	const { owner } = packet;
	const isCm = Array.isArray(owner);
	const index = isCm ? flowOfExchange.get(owner[0]) : owner;

	if (typeof index === "number") {
		const { peer, service } = capture.flows[index];
		const first = peer < 0 ? index : Math.min(index, peer);
		const forward = capture.flows[first];
		const back = isCm ? !owner[1] : index !== first;
		return { key: first, service, back, qps: [capture.flows[forward.peer]?.qp, forward.qp] };
	}
	if (isCm) return { key: owner[0], service: "CM", back: !owner[1], qps: [] };
	const qps = [field(packet, "deth.source_qp"), field(packet, "bth.qp")];
	const ends = [endName(field(packet, ".source"), qps[0]), endName(field(packet, ".destination"), qps[1])];
	return { key: [...ends].sort().join(), service: packet.name.split("_")[0], qps, from: ends[0] };
}

function arrange(capture) {
	const flowOfExchange = new Map();
	const connections = new Map();

	for (const { owner } of capture.packets)
		if (Array.isArray(owner) && owner[2] >= 0) flowOfExchange.set(owner[0], owner[2]);
	for (const packet of capture.packets) {
		const { key, service, back, qps, from } = place(capture, packet, flowOfExchange);
		if (!connections.has(key)) {
			const hosts = [field(packet, ".source"), field(packet, ".destination")];
			if (back) hosts.reverse();
			const ends = hosts.map((host, i) => endName(host, qps[i]));
			connections.set(key, { service, ends, packets: [] });
		}
		const connection = connections.get(key);
		packet.connection = connection;
		packet.back = back ?? from !== connection.ends[0];
		packet.findings = capture.findings.get(`${packet.frame}.${packet.segment}`) ?? [];
		connection.packets.push(packet);
	}
	connections.forEach(layOut);
	return [...connections.values()];
}

function baseTone({ name }) {
	if (name.startsWith("CM_")) return "cm";
	if (name.endsWith("_NAK")) return "nak";
	if (name.includes("RESPONSE") || name.includes("ATOMIC_ACK")) return "data";
	return name.endsWith("_ACK") ? "ack" : "request";
}

// A sequence NAK shows that the last packet with its PSN, though captured, did not arrive.
function markLosses(packets) {
	const sent = [new Map(), new Map()];

	for (const packet of packets) {
		const psn = field(packet, "bth.psn");
		if (baseTone(packet) === "request") sent[+packet.back].set(psn, packet);
		if (!packet.findings.some(({ rule }) => rule.name === "sequence-nak")) continue;
		sent[+!packet.back].get(psn)?.findings.push({ rule: LOST, seen: `NAK in frame ${packet.frame}` });
		sent[+!packet.back].delete(psn);
	}
}

// A row is a packet, or a gap before it. `marks` has each rule's rows, and `flagged` the
// first of each run of trouble.
function layOut(connection) {
	const rows = [];
	const marks = new Map();
	const flagged = [];
	let previous;

	function add(row, findings) {
		row.rules = [...new Set(findings.map(({ rule }) => rule))].sort(byTone);
		row.mark = row.rules.find(({ tone }) => tone !== "unchecked")?.tone;
		for (const rule of row.rules) {
			if (!marks.has(rule)) marks.set(rule, []);
			marks.get(rule).push(rows.length);
		}
		if (row.mark && row.mark !== rows.at(-1)?.mark) flagged.push(rows.length);
		rows.push(row);
	}

	markLosses(connection.packets);
	for (const packet of connection.packets) {
		const gaps = packet.findings.filter(({ rule }) => rule.name === "missing-frames");
		for (const gap of gaps) add({ packet, absent: gap.seen }, [gap]);
		packet.row = rows.length;
		add({ packet, delay: previous && packet.time - previous.time }, packet.findings.filter((f) => !gaps.includes(f)));
		previous = packet;
	}
	Object.assign(connection, { rows, flagged, marks: [...marks].sort(([a], [b]) => byTone(a, b)) });
}

// Drawing

const view = { connection: null, chosen: -1, overview: null };
const frameName = ({ frame, segment }) => (segment ? `${frame}.${segment}` : `${frame}`);
const tag = (rule, text = rule.name) => element("span", `tag ${rule.tone}`, text);

function drawRow(row, index) {
	const { packet, absent, delay, rules, mark } = row;
	const label = absent
		? element("div", "label", element("b", "", "gap:"), " " + absent)
		: element("div", "label", element("b", "", packet.name.replace(/^(RC|UC|UD|XRC)_/, "")), " " + packet.summary);
	const node = element(
		"div",
		`row columns ${mark ?? baseTone(packet)}`,
		element("span", "", absent ? "" : frameName(packet)),
		element("span", "", absent ? "" : (packet.time / 1e9).toFixed(6)),
		element("span", delay >= PAUSE ? "pause" : "", delay === undefined ? "" : duration(delay)),
		element("div", "lane", label, element("div", "arrow")),
		element("span", "notes", ...rules.map((rule) => tag(rule))),
	);
	const states = {
		back: packet.back,
		absent,
		marked: mark,
		again: rules.some(({ name }) => name === "retransmission" || name === "cm-retry"),
		chosen: index === view.chosen,
	};

	for (const [name, isOn] of Object.entries(states)) node.classList.toggle(name, Boolean(isOn));
	node.style.top = index * ROW + "px";
	node.onclick = () => choose(index);
	return node;
}

// The marks of the whole connection, the worst on top. Drawn once, since there may be many.
function drawOverview() {
	const { rows, marks } = view.connection;
	const canvas = document.createElement("canvas");
	const context = canvas.getContext("2d");

	canvas.height = $("map").height = Math.max(1, $("scroller").clientHeight);
	const scale = Math.min(ROW, canvas.height / rows.length);
	for (const [rule, indexes] of [...marks].reverse()) {
		if (rule.tone === "unchecked") continue;
		context.fillStyle = getComputedStyle(document.body).getPropertyValue("--" + rule.tone);
		for (const index of indexes) context.fillRect(3, Math.floor(index * scale), 8, Math.max(2, scale - 1));
	}
	view.overview = { canvas, scale };
}

function draw() {
	const { scrollTop, clientHeight } = $("scroller");
	const first = Math.max(0, Math.floor(scrollTop / ROW) - 10);
	const visible = view.connection.rows.slice(first, Math.ceil((scrollTop + clientHeight) / ROW) + 10);
	const { canvas, scale } = view.overview;
	const map = $("map").getContext("2d");

	$("rows").replaceChildren(...visible.map((row, i) => drawRow(row, first + i)));
	map.clearRect(0, 0, 14, canvas.height);
	map.drawImage(canvas, 0, 0);
	map.strokeStyle = getComputedStyle(document.body).color;
	if (scale < ROW) map.strokeRect(0.5, Math.floor((scrollTop / ROW) * scale) + 0.5, 13, Math.max(4, (clientHeight / ROW) * scale));
}

function drawFinding({ rule, expected, seen }) {
	const evidence = element("small", "", expected ? `expected ${expected}, seen ${seen}` : seen);
	return element("div", `finding ${rule.tone}`, element("b", "", rule.name), ": " + rule.text, evidence);
}

function drawDetails(packet) {
	const headers = new Map();

	packet.shape.fields.forEach(([header, name, digits], i) => {
		const value = packet.record[FIRST_VALUE + i];
		const text = digits && typeof value === "number" ? hex(value, digits) : String(value);
		if (!headers.has(header)) headers.set(header, element("dl", ""));
		headers.get(header).append(element("dt", "", name), element("dd", "", text));
	});
	const [whole, ...transport] = headers;
	$("details").replaceChildren(
		element("h2", baseTone(packet), packet.name),
		element("small", "", `Frame ${frameName(packet)}, at ${(packet.time / 1e9).toFixed(9)} s`),
		...packet.findings.map(drawFinding),
		...[...transport.sort(([a], [b]) => (b === "cm") - (a === "cm")), whole].flatMap(([header, list]) => [element("h3", "", header || "Packet"), list]),
	);
}

function drawMarks({ marks, flagged }) {
	const chips = marks.map(([rule, indexes]) => {
		const chip = button(`tag ${rule.tone}`, (event) => jump(indexes, event.shiftKey ? -1 : 1), `${rule.name} ${indexes.length}`);
		chip.title = `${rule.text}. Click for the next, shift-click for the one before.`;
		return chip;
	});
	const steps = [button("", () => jump(flagged, -1), "\u2191 Previous"), button("", () => jump(flagged, 1), "\u2193 Next")];

	$("marks").replaceChildren(...(flagged.length ? steps : [element("small", "", "No losses, NAKs or violations")]), ...chips);
}

function drawConnection(connection) {
	const marks = connection.marks.filter(([rule]) => rule.tone !== "unchecked");

	connection.button = button(
		"",
		() => show(connection),
		element("b", "", connection.service),
		element("small", "", " " + count(connection.packets.length, "packet")),
		...connection.ends.map((end) => element("code", "", end)),
		...marks.map(([rule, indexes]) => tag(rule, `${rule.name} ${indexes.length}`)),
	);
	return connection.button;
}

// Moving

function show(connection) {
	view.connection?.button.removeAttribute("aria-current");
	Object.assign(view, { connection, chosen: -1 });
	connection.button.setAttribute("aria-current", "true");
	connection.button.scrollIntoView({ block: "nearest" });
	[$("left").textContent, $("right").textContent] = connection.ends;
	$("details").replaceChildren(
		element("p", "", "Click a packet to see its headers."),
		element("small", "", "j and k move by a packet, n and p to the next and previous trouble."),
	);
	$("rows").style.height = connection.rows.length * ROW + "px";
	$("scroller").scrollTop = 0;
	drawMarks(connection);
	drawOverview();
	draw();
}

function centre(index) {
	$("scroller").scrollTop = (index + 0.5) * ROW - $("scroller").clientHeight / 2;
}

function choose(index) {
	const row = view.connection.rows[index];
	const top = index * ROW - $("scroller").scrollTop;

	if (!row) return;
	view.chosen = index;
	if (top < 0 || top + ROW > $("scroller").clientHeight) centre(index);
	drawDetails(row.packet);
	draw();
}

// To the next or previous of these rows, round the end.
function jump(indexes, step) {
	if (step > 0) choose(indexes.find((index) => index > view.chosen) ?? indexes[0]);
	else choose(indexes.findLast((index) => index < view.chosen) ?? indexes.at(-1));
}

function goToFrame(capture, text) {
	const number = parseInt(text, 10);

	if (Number.isNaN(number)) return;
	const packet = capture.packets.find(({ frame }) => frame >= number) ?? capture.packets.at(-1);
	show(packet.connection);
	choose(packet.row);
}

function listen(capture) {
	const keys = {
		j: () => choose(view.chosen + 1),
		k: () => choose(view.chosen - 1),
		n: () => jump(view.connection.flagged, 1),
		p: () => jump(view.connection.flagged, -1),
	};

	$("scroller").onscroll = draw;
	$("map").onclick = (event) => centre(event.offsetY / view.overview.scale);
	$("goto").onsubmit = (event) => {
		event.preventDefault();
		goToFrame(capture, $("frame").value);
		$("scroller").focus();
	};
	window.onhashchange = () => goToFrame(capture, location.hash.slice(1));
	window.onresize = () => {
		drawOverview();
		draw();
	};
	window.onkeydown = (event) => {
		if (event.target !== $("frame") && !event.ctrlKey && !event.metaKey) keys[event.key]?.();
	};
}

function main() {
	const capture = load();
	const connections = arrange(capture);
	const shown = capture.packets.length;
	const notices = [capture.problem];

	if (capture.offered > shown) notices.push(`Only the first ${shown.toLocaleString("en")} of ${count(capture.offered, "packet")} are shown.`);
	$("file").textContent = document.title;
	$("totals").textContent = `${count(shown, "packet")}, ${count(connections.length, "connection")}`;
	$("notice").textContent = notices.join(" ");
	if (!shown) return;
	for (const connection of connections) $("connections").append(drawConnection(connection));
	listen(capture);
	show(connections.find(({ flagged }) => flagged.length) ?? connections[0]);
	window.onhashchange();
}

main();
