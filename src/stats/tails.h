#pragma once
// Tail probabilities and quantiles of the binomial, chi-squared and t distributions.

namespace tokenpace::stats {

// Tail probabilities of the number of events in `trials`, each with probability `rate`. The counts
// need not be whole, so that clustered samples can stand for fewer independent ones.
double chance_of_at_most(double events, double trials, double rate);
double chance_of_at_least(double events, double trials, double rate);

// The chance that a chi-squared variable exceeds `value`.
double chi_squared_tail(double value, double degrees);

// The value that Student's t exceeds with this chance.
double student_t(double risk, double degrees);

// The one-sided risk that a normal interval must be built for, so that it has `risk` when its
// spread was itself estimated with these degrees of freedom.
double risk_with_estimated_spread(double risk, double degrees);

}  // namespace tokenpace::stats
