"""What the made-up competitors announce, in turn. They all sell software for planning projects."""

RELEASES = (
    ("Single sign-on for every plan", "SAML sign-in no longer needs the Business plan."),
    ("Guest access", "Clients can comment on a project without taking up a seat."),
    ("Offline mode", "The mobile apps now work without a connection, and sync later."),
    ("Audit log export", "Admins can stream a year of events to their own storage."),
    ("Recurring tasks", "Tasks can repeat on any schedule, with an owner who rotates."),
    ("Data residency in the EU", "New workspaces can keep all their data in Frankfurt."),
    ("Time tracking", "Timers and weekly timesheets are built in, at no extra charge."),
    ("Workload view", "Managers see who is overbooked up to 12 weeks ahead."),
    ("Higher API limits", "The limit rises from 600 to 3,000 requests a minute."),
    ("One-click import", "Boards, comments and files move over from five other tools."),
    ("Approval steps", "A task can wait for sign-off before it counts as done."),
)

ARTICLES = (
    ("Why we are going after agencies", "A new sales team will serve firms of 20 to 200 people."),
    ("We raised a Series B", "The $40 million will pay for an office in Europe."),
    ("The end of our free plan", "Free workspaces become read-only after 90 days."),
    ("Switching is on us", "New customers get the rest of their old contract credited."),
    ("A partner programme for consultants", "Partners keep 25% of the first year's revenue."),
    ("What 1,000 late projects have in common", "Our study blames hand-overs, not estimates."),
    ("We are now ISO 27001 certified", "The audit covered every product and both data centres."),
    ("Support around the clock", "Every paid plan now gets an answer within two hours."),
    ("Our first customer conference", "Two days in Lisbon, with the roadmap on the second."),
    ("A plan for schools and charities", "They pay half, with no limit on seats."),
    ("Templates for 30 industries", "A new gallery sets up a workspace in under a minute."),
)

HEADLINES = (
    "Project planning that your team will enjoy",
    "The planning tool for regulated industries",
    "Plan less and ship more, with an assistant built in",
    "One plan for every team in your company",
)
