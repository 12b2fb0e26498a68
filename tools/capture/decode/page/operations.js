// The table of operations: the lines of `decode --messages`.

const outcome = (o) => o.status + (o.isPartial ? " partial" : "") + (o.isCut ? " cut" : "");
const operationTone = (o) => (o.hasFailed || o.losses ? "loss" : o.retries ? "trouble" : "ack");

// By the property that they sort on: the heading and the text. `isRanked` sorts the largest first.
const COLUMNS = new Map(Object.entries({
	frame: { heading: "Frame" },
	time: { heading: "Time, s", text: (o) => seconds(o.time) },
	name: { heading: "Operation", text: (o) => `${o.service} ${o.name}` },
	qp: { heading: "To QP", text: (o) => hex(o.qp, 6) },
	psn: { heading: "PSN", text: (o) => (o.service === "CM" ? "" : `${o.psn}`) },
	bytes: { heading: "Bytes", isRanked: true },
	packets: { heading: "Packets", isRanked: true },
	latency: { heading: "Latency", isRanked: true, text: (o) => (o.latency === null ? "" : duration(o.latency)) },
	retries: { heading: "Retries", isRanked: true },
	losses: { heading: "Lost", isRanked: true },
	status: { heading: "Status", text: outcome },
}));

const operationCells = (operation) => [...COLUMNS].map(([key, { text }]) => text?.(operation) ?? `${operation[key]}`);

function drawOperationRow(operation) {
	const tone = operationTone(operation);
	const cells = operationCells(operation).map((text) => Object.assign(element("span", "", text), { title: text }));

	return element("div", `row cells ${tone} ${tone === "ack" ? "" : "marked"}`, ...cells);
}

function drawOperationCard(o) {
	const facts = [count(o.bytes, "byte"), count(o.packets, "packet"), count(o.retries, "retry", "retries")];
	const took = o.latency === null ? "" : ` after ${duration(o.latency)}`;

	return card(operationTone(o), `${o.service} ${o.name}`, outcome(o) + took, facts.join(", ") + ", from ", frameLink(o.frame));
}

// An order is a column's key, after "-" if it descends. What has no value comes last either way.
function sortOperations(operations, order) {
	const [key, sign] = order.startsWith("-") ? [order.slice(1), -1] : [order, 1];

	return [...operations].sort(({ [key]: a }, { [key]: b }) => (a === null) - (b === null) || sign * ((a > b) - (a < b)));
}

function drawHeadings(order, onSort) {
	return [...COLUMNS].map(([key, { heading, isRanked }]) => {
		const [first, second] = isRanked ? ["-" + key, key] : [key, "-" + key];
		const arrow = { [key]: "\u2191", ["-" + key]: "\u2193" }[order] ?? "";

		return button(arrow && "sorted", () => onSort(order === first ? second : first), arrow + heading);
	});
}
