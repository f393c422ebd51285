const EVENTS = `session_start session_info_changed session_shutdown before_agent_start agent_start
  agent_end agent_settled ui_prompt_start ui_prompt_end`;

export default (pi) => {
  for (const type of EVENTS.split(/\s+/)) {
    pi.on(type, ({ reason, prompt, messages, aborted, kind, title }, context) => {
      const session = { session_id: context.sessionManager.getSessionId(), cwd: context.cwd };
      const now = { name: pi.getSessionName(), idle: context.isIdle(), last: messages?.at(-1) };
      const sent = send({ hook_event_name: type, ...session, ...now, reason, prompt, aborted, kind, title });
      // Only at its exit does pi wait for the hooks.
      if (type === "session_shutdown") return sent;
    });
  }
  // A conversation that is resumed may have a name already.
  pi.on("session_start", () => void send({ hook_event_name: "session_info_changed", name: pi.getSessionName() }));
};
