# Shapiro and Senapathy's position weight matrices. The fit is a count, so trainer and optimizer play no part.
name: pwm
kind: baseline
method: pwm
