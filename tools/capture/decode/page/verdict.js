// The verdict on the whole capture, its totals, and the list of connections.

function verdictOf({ rules, totals }) {
	const sum = (tone) => rules.reduce((n, rule) => n + (rule.tone === tone ? rule.total : 0), 0);
	const facts = [
		[totals.losses, "packet lost", "packets lost"],
		[totals.failures, "operation failed", "operations failed"],
		[sum("nak"), "NAK or rejection", "NAKs or rejections"],
		[totals.retransmissions, "retransmission"],
	].filter(([n]) => n);
	const words = facts.map(([n, noun, plural]) => count(n, noun, plural)).join(", ");
	const violations = sum("violation");

	if (!totals.packets) return ["unchecked", "No packet belongs to that QP."];
	if (violations) return ["violation", count(violations, "violation") + " of the protocol." + (words && ` ${words}.`)];
	if (words) return [totals.failures ? "loss" : "trouble", `No violations. ${words}.`];
	return ["data", "No violations, losses or retransmissions" + (sum("unchecked") ? " in what could be checked." : ".")];
}

function drawVerdict(capture, onRule) {
	const { totals, packets, connections } = capture;
	const passedOver = Object.entries(totals.passedOver).map(([why, n]) => `${grouped(n)} ${why}`);
	const notices = [totals.problem];
	const rules = [{ ...LOST, total: totals.losses }, ...capture.rules].filter(({ total }) => total).sort(byTone);

	[$("summary").className, $("verdict").textContent] = verdictOf(capture);
	$("file").textContent = $("file").title = document.title;
	$("totals").textContent = [
		count(totals.packets, "packet"), count(totals.operations, "operation"), scaled(totals.bytes, "B"),
		count(connections.length, "connection"), duration(totals.duration),
	].join(" \u00b7 ");
	if (passedOver.length) notices.push(`Frames passed over: ${passedOver.join(", ")}.`);
	if (totals.cutShort) notices.push(`The capture cut ${count(totals.cutShort, "packet")} short.`);
	if (totals.packets > packets.length)
		notices.push(`The verdict covers all packets; the lists, plots and connections only the first ${grouped(packets.length)}.`);
	$("notice").append(...notices.filter(Boolean).map((notice) => element("div", "", notice)));
	for (const rule of rules) {
		const chip = button(`tag ${rule.tone}`, (event) => onRule(rule, event.shiftKey ? -1 : 1), `${rule.name} ${grouped(rule.total)}`);
		chip.title = `${rule.text}. Click for the next, shift-click for the one before.`;
		$("marks").append(chip);
	}
}

function drawConnection(connection, onclick) {
	const counts = [...connection.counts].filter(([rule]) => rule.tone !== "unchecked").sort(([a], [b]) => byTone(a, b));

	return button(
		"",
		onclick,
		element("b", "", connection.service),
		element("small", "", " " + count(connection.packets.length, "packet")),
		...connection.ends.map((end) => element("code", "", end)),
		...counts.map(([rule, n]) => tag(rule, `${rule.name} ${grouped(n)}`)),
	);
}
