const PERMISSIONS = "permission.asked permission.replied";
const EVENTS_1 = `${PERMISSIONS} session.status session.error message.part.updated question.asked question.replied
  question.rejected`.split(/\s+/);
const EVENTS_2 = `${PERMISSIONS} session.inbox.enqueued session.text.ended session.retry.scheduled form.created
  form.replied form.cancelled session.execution.started session.execution.succeeded session.execution.failed
  session.execution.interrupted`.split(/\s+/);

const pause = (milliseconds) => new Promise((next) => setTimeout(next, milliseconds));

// Returns the function that takes an event. `current` gives the id of the conversation on screen.
const connect = (client, current, find, folder, onExit) => {
  const root = (id) => (id && find(id)?.parentID ? root(find(id).parentID) : id);
  let [shown, last, turn] = [null, "", Promise.resolve()];
  const look = () => shown !== (shown = root(current())) && send({ hook_event_name: "shown", shown, cwd: folder() });
  const timer = setInterval(look, 500);
  onExit(() => clearInterval(timer));
  const pass = (type, data, id) => {
    // A first prompt comes a moment before its conversation is on screen.
    turn = turn.then(() => current() ?? pause(150)).then(() => {
      look();
      const session = { session_id: root(id), by_subagent: root(id) !== id, shown };
      send({ hook_event_name: type, ...session, data }, (reply) => client.permission.reply(reply).catch(() => {}));
    }).catch(() => {});
  };
  // OpenCode 2 can learn whose subagent a session is after its first dialog. Another client's may stay unknown.
  const unknown = new Map();
  const learn = async (id) => {
    for (let tries = 0; tries < 100 && !find(id); tries++) await pause(50);
  };
  return (type, data) => {
    const { sessionID, part = { type: "text" }, form } = data;
    const streams = part.type !== "text" || (part.time && !part.time.end);
    if (streams || last === (last = type + JSON.stringify(data))) return;
    const [id, isDialog] = [sessionID ?? form?.sessionID, /^(permission|question|form)\./.test(type)];
    if (isDialog && id && id !== current() && !find(id) && !unknown.has(id)) {
      unknown.set(id, learn(id).catch(() => {}).then(() => unknown.delete(id)));
    }
    if (isDialog && unknown.has(id)) unknown.get(id).then(() => pass(type, data, id));
    else pass(type, data, id);
  };
};

// OpenCode 1 calls `tui`, and OpenCode 2 `setup`.
export default {
  id: "claude-state",
  async tui({ client, route, state, event, lifecycle }) {
    const current = () => route.current.params?.sessionID;
    const take = connect(client, current, state.session.get, () => state.path.directory, lifecycle.onDispose);
    for (const type of EVENTS_1) event.on(type, ({ properties }) => take(type, properties));
  },
  setup({ client, ui, data }) {
    let stop;
    const current = () => ui.router.current().sessionID;
    const folder = () => data.session.get(current())?.location.directory ?? process.cwd();
    const take = connect(client, current, data.session.get, folder, (given) => (stop = given));
    data.listen(({ details }) => EVENTS_2.includes(details.type) && take(details.type, details.data));
    return stop;
  },
};
