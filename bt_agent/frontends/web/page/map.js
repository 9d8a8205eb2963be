// The map, drawn in pixel coordinates so that labels keep their size. x points right and y up, as in RViz.

import { getJson } from "./client.js";
import { $, createElement, renderChildren, setText, setVisible } from "./dom.js";

const MARGIN_PX = 36;
const MIN_SPAN_METRES = 2;
const LABEL_HEIGHT_PX = 14;
const CHARACTER_WIDTH_PX = 7;
const MAX_OMITTED_NAMES = 8;
const MAX_ZOOM_LEVEL = 6;

// The latest known point of each pose by name, with its frame and time.
const lastSeen = new Map();
let siteMap = null;
let zoomLevel = 0;

export async function refreshMap() {
  siteMap = await getJson("map");
  setVisible("map-card", siteMap);
  if (!siteMap) return;
  for (const { name, point } of siteMap.poses) {
    if (point) lastSeen.set(name, { point, frame: siteMap.frame, time: Date.now() });
  }
  renderMap();
}

function renderMap() {
  const { frame, zones, waypoints, omitted } = siteMap;
  const poses = siteMap.poses.map((pose) => {
    const previous = lastSeen.get(pose.name);
    return { ...pose, isStale: !pose.point, point: previous?.frame === frame ? previous.point : null };
  });
  const locatedPoses = poses.filter((pose) => pose.point);
  setText("map-frame", `tf frame: ${frame}`);
  const notes = poses.map(formatPoseNote);
  if (!poses.length) notes.push(["quiet", "The manifest declares no pose for the robot."]);
  const omittedNames = omitted.slice(0, MAX_OMITTED_NAMES).join(", ") + (omitted.length > MAX_OMITTED_NAMES ? "…" : "");
  if (omittedNames) notes.push(["warning", `Not drawn, with no transform to ${frame}: ${omittedNames}`]);
  renderChildren($("map-notes"), notes, () => notes.map(([className, text]) => createElement("p", className, text)));
  setVisible("map-view", zones.length + waypoints.length + locatedPoses.length);
  if ($("map-view").hidden) return;
  const view = computeView(zones, waypoints, locatedPoses);
  renderChildren($("map-site"), [view, zones, waypoints], () => drawSite(view, zones, waypoints));
  const drawLabel = poses.length > 1 ? createLabeller(view) : () => null;
  renderChildren($("map-poses"), [view, locatedPoses], () =>
    locatedPoses.flatMap((pose) => drawPose(view, pose, drawLabel)),
  );
}

function formatPoseNote({ name, point, sensed, isStale }) {
  if (!point) return ["warning", `${name} is unknown.`];
  if (isStale) {
    const age = Math.round((Date.now() - lastSeen.get(name).time) / 1000);
    const condition = sensed ? "stale" : "unknown";
    return ["warning", `${name} has been ${condition} for ${age} s. The outline is its last known pose.`];
  }
  const heading = point.yaw === null ? "" : `, ${Math.round((point.yaw * 180) / Math.PI)}°`;
  const position = `x ${point.x.toFixed(2)} m, y ${point.y.toFixed(2)} m`;
  return ["quiet", `${name}${sensed ? "" : " (believed)"}: ${position}${heading}`];
}

// Fits the markers and the forbidden zones; with no waypoints, every zone. Zooming in follows the robot.
function computeView(zones, waypoints, poses) {
  const { width, height } = $("map").getBoundingClientRect();
  const corners = zones.filter((zone) => zone.forbidden || !waypoints.length).flatMap((zone) => zone.corners);
  const points = [...corners, ...[...waypoints, ...poses].map((marker) => marker.point)];
  const [xRange, yRange] = ["x", "y"].map((axis) => {
    const values = points.map((point) => point[axis]).sort((first, second) => first - second);
    return { centre: (values[0] + values.at(-1)) / 2, span: Math.max(values.at(-1) - values[0], MIN_SPAN_METRES) };
  });
  const scale = Math.min((width - 2 * MARGIN_PX) / xRange.span, (height - 2 * MARGIN_PX) / yRange.span);
  const { x, y } = (zoomLevel > 0 && poses[0]?.point) || { x: xRange.centre, y: yRange.centre };
  return { width, height, x, y, scale: scale * 2 ** zoomLevel };
}

function toPixels(view, { x, y }) {
  return [view.width / 2 + (x - view.x) * view.scale, view.height / 2 - (y - view.y) * view.scale];
}

function createShape(tag, attributes, ...children) {
  const shape = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.append(...children.filter(Boolean));
  return shape;
}

function drawSite(view, zones, waypoints) {
  const drawLabel = createLabeller(view);
  const markers = waypoints.map(({ name, point }) => {
    const [cx, cy] = toPixels(view, point);
    const dot = createShape("circle", { cx, cy, r: 4.5 }, createShape("title", {}, name));
    return createShape("g", { class: "waypoint" }, dot, drawLabel(name, cx, cy + 23));
  });
  const areas = zones.map(({ name, forbidden, corners }) => {
    const points = corners.map((corner) => toPixels(view, corner));
    const outline = createShape("polygon", { points: points.join(" ") }, createShape("title", {}, name));
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const label = drawLabel(name, (Math.min(...xs) + Math.max(...xs)) / 2, Math.min(...ys) - 5);
    return createShape("g", { class: forbidden ? "zone forbidden" : "zone" }, outline, label);
  });
  return [...areas, ...markers, drawScaleBar(view)];
}

// Returns a function that draws a label, unless it would be out of view or overlap an earlier one.
function createLabeller({ width, height }) {
  const labels = [];
  return (text, anchorX, y) => {
    if (anchorX < 0 || anchorX > width || y < LABEL_HEIGHT_PX || y > height) return null;
    const halfWidth = (text.length * CHARACTER_WIDTH_PX) / 2;
    const x = Math.min(Math.max(anchorX, halfWidth), width - halfWidth);
    const isOverlapping = (other) =>
      Math.abs(other.x - x) < other.halfWidth + halfWidth && Math.abs(other.y - y) < LABEL_HEIGHT_PX;
    if (labels.some(isOverlapping)) return null;
    labels.push({ x, y, halfWidth });
    return createShape("text", { x, y }, text);
  };
}

function drawScaleBar({ height, scale }) {
  const magnitude = 10 ** Math.floor(Math.log10(80 / scale));
  const metres = magnitude * [5, 2, 1].find((factor) => factor === 1 || factor * magnitude * scale <= 80);
  const bar = createShape("path", { d: `M12 ${height - 16}v5h${metres * scale}v-5` });
  const label = createShape("text", { x: 12 + (metres * scale) / 2, y: height - 18 }, `${+metres.toPrecision(1)} m`);
  return createShape("g", { class: "scale" }, bar, label);
}

function drawPose(view, { name, point, sensed, isStale }, drawLabel) {
  const [x, y] = toPixels(view, point);
  const transform = `translate(${x} ${y}) rotate(${(-point.yaw * 180) / Math.PI})`;
  const d = point.yaw === null ? "M-8 0a8 8 0 1 0 16 0a8 8 0 1 0-16 0" : "M14 0L-9 10L-4 0L-9-10Z";
  const state = isStale ? "stale" : sensed ? "sensed" : "believed";
  return [createShape("path", { class: `pose ${state}`, d, transform }), drawLabel(name, x, y - 16)];
}

function changeZoom(step) {
  zoomLevel = Math.min(Math.max(zoomLevel + step, -MAX_ZOOM_LEVEL), MAX_ZOOM_LEVEL);
  renderMap();
}

$("zoom-in").onclick = () => changeZoom(1);
$("zoom-out").onclick = () => changeZoom(-1);
