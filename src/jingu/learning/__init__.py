"""How the agent learns: new skills, playbooks from its successes, and verdicts on its tasks."""
