fleet: returns
roles:
  returns-desk:
    prompt: Tell customers until when they can send an order back.
    tools: [deadline]
tools:
  deadline: {python: return_deadline}
hooks:
  - {name: plus-plan, event: pre_tool_use, tool: deadline, python: confirm_plus_plan}
