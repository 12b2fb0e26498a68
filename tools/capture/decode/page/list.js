// A long list, of which only the rows in view are in the document.

const ROW = 30; // pixels, as --row
const SPARE_ROWS = 10;

class List {
	items = [];
	nodes = new Map();
	chosen = -1;
	anchor = -1; // the other end of the chosen range

	// `kind` has drawRow(item), rowText(item), isRelated(item), onChoose(item) and perhaps onDraw().
	constructor(scroller, kind) {
		Object.assign(this, { scroller, kind, body: scroller.firstElementChild });
		scroller.onscroll = () => this.draw();
		scroller.onmousedown = (event) => event.shiftKey && event.preventDefault();
	}

	show(items) {
		Object.assign(this, { items, nodes: new Map(), chosen: -1, anchor: -1 });
		this.body.replaceChildren();
		this.body.style.height = items.length * ROW + "px";
		this.scroller.scrollTop = 0;
		this.draw();
	}

	makeNode(index) {
		const node = this.kind.drawRow(this.items[index]);

		node.style.top = index * ROW + "px";
		node.onclick = (event) => this.choose(index, event.shiftKey);
		return node;
	}

	// Rows that stay in view keep their nodes, so that selected text stays selected.
	draw() {
		const { scrollTop, clientHeight } = this.scroller;
		const first = Math.max(0, Math.floor(scrollTop / ROW) - SPARE_ROWS);
		const end = Math.min(this.items.length, Math.ceil((scrollTop + clientHeight) / ROW) + SPARE_ROWS);
		const [low, high] = this.range();

		for (const [index, node] of this.nodes) {
			if (index >= first && index < end) continue;
			node.remove();
			this.nodes.delete(index);
		}
		for (let index = end - 1; index >= first; index--) {
			if (!this.nodes.has(index))
				this.nodes.set(index, this.body.insertBefore(this.makeNode(index), this.nodes.get(index + 1) ?? null));
			const { classList } = this.nodes.get(index);
			classList.toggle("chosen", index >= low && index <= high);
			classList.toggle("related", Boolean(this.kind.isRelated?.(this.items[index])));
		}
		this.kind.onDraw?.();
	}

	get item() {
		return this.items[this.chosen];
	}

	range() {
		return [Math.min(this.anchor, this.chosen), Math.max(this.anchor, this.chosen)];
	}

	// The first and last rows that are wholly in view.
	inView() {
		const { scrollTop, clientHeight } = this.scroller;
		return [Math.ceil((scrollTop - 1) / ROW), Math.min(this.items.length, Math.floor((scrollTop + clientHeight + 1) / ROW)) - 1];
	}

	isInView(index) {
		const [first, last] = this.inView();
		return index >= first && index <= last;
	}

	centre(index) {
		this.scroller.scrollTop = (index + 0.5) * ROW - this.scroller.clientHeight / 2;
	}

	choose(index, extendsRange = false) {
		if (!this.items[index]) return;
		this.chosen = index;
		if (!extendsRange || this.anchor < 0) this.anchor = index;
		if (!this.isInView(index)) this.centre(index);
		this.kind.onChoose(this.item);
		this.draw();
	}

	// From the chosen row, unless the reader has scrolled away from it.
	step(by, extendsRange) {
		getSelection().removeAllRanges();
		this.choose(this.isInView(this.chosen) ? this.chosen + by : this.inView()[by > 0 ? 0 : 1], extendsRange);
	}

	// The rows that the mouse has swept, or else the chosen ones. Other selected text is the browser's.
	itemsToCopy() {
		const selection = getSelection();
		const swept = [...this.nodes].filter(([, node]) => selection.containsNode(node, true)).map(([index]) => index);

		if (selection.isCollapsed) return this.item ? this.items.slice(this.range()[0], this.range()[1] + 1) : [];
		return swept.length > 1 ? this.items.slice(Math.min(...swept), Math.max(...swept) + 1) : [];
	}
}
