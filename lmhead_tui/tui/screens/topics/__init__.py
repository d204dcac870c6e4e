"""The topics screen: their list, their members and their map."""
