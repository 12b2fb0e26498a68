// Numbers as words, and words as elements. Text reaches the document only as text nodes.
"use strict";

const $ = (id) => document.getElementById(id);
const hex = (value, digits) => "0x" + value.toString(16).padStart(digits, "0");
const grouped = (n) => String(n).replace(/\B(?=(\d{3})+$)/g, ",");
const count = (n, noun, plural = noun + "s") => `${grouped(n)} ${n === 1 ? noun : plural}`;
const seconds = (ns) => (ns / 1e9).toFixed(6);
const frameName = ({ frame, segment }) => (segment ? `${frame}.${segment}` : `${frame}`);
const colour = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);

function duration(ns) {
	if (Math.abs(ns) < 1e6) return (ns / 1e3).toFixed(1) + "\u00b5s";
	return Math.abs(ns) < 1e9 ? (ns / 1e6).toFixed(1) + "ms" : (ns / 1e9).toFixed(2) + "s";
}

function scaled(value, unit) {
	const power = Math.max(0, Math.min(4, Math.floor(Math.log10(value) / 3)));
	return `${Number((value / 1000 ** power).toPrecision(3))} ${["", "k", "M", "G", "T"][power]}${unit}`;
}

function element(name, className, ...children) {
	const node = document.createElement(name);
	node.className = className;
	node.append(...children);
	return node;
}

const button = (className, onclick, ...children) => Object.assign(element("button", className, ...children), { onclick });
const tag = (rule, text = rule.name) => element("span", `tag ${rule.tone}`, text);
const frameLink = (frame) => Object.assign(element("a", "", `frame ${frame}`), { href: `#${frame}` });
