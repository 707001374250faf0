"""Classical site models: position weight matrices and maximum entropy."""
