# Yeo and Burge's maximum-entropy model, fitted by iterative scaling. trainer and optimizer play no part.
name: maxent
kind: baseline
method: maxent
