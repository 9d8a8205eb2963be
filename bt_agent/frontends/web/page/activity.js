// The Activity list of the current mission. Only entries that are not yet displayed are fetched.

import { getJson } from "./client.js";
import { $, setText } from "./dom.js";
import { renderTimeline } from "./mission.js";

let missionId = null;
let lastNumber = 0;

export async function renderActivity(mission) {
  if (mission.id !== missionId) {
    [missionId, lastNumber] = [mission.id, 0];
    $("lines").replaceChildren();
    setText("omitted-lines", "");
  }
  const { mission_id, run_id, omitted_count, lines } = await getJson(`activity?after=${lastNumber}`);
  const newLines = lines.filter((line) => line.number > lastNumber); // Requests may overlap.
  if (mission_id !== missionId || !newLines.length) return;
  lastNumber = newLines.at(-1).number;
  $("lines").prepend(...renderTimeline(newLines.reverse()));
  while ($("lines").childElementCount > lastNumber - omitted_count) $("lines").lastChild.remove();
  const notice = `${omitted_count} earlier entries are omitted. For all, run: bt-agent trace ${run_id}`;
  setText("omitted-lines", omitted_count ? notice : "");
}
