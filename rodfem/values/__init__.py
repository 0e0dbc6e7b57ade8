"""Numbers as the user gives them: plain, parameters, or functions of time or place."""
