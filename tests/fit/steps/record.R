# Simulates simulated.csv and records the answers of survival and rms in recorded.json. Run it in this folder.
library(survival)
library(rms)
set.seed(1)
n <- 120
d <- data.frame(x = round(rnorm(n), 2), g = rbinom(n, 1, 0.5), s = sample(letters[1:4], n, TRUE), id = rep(1:60, 2))
d$w <- round(runif(n, 0.3, 3), 2)
d$count <- sample(1:3, n, TRUE)
d$o <- round(rnorm(n, sd = 0.3), 2)
life <- floor(10 * rexp(n, exp(0.6 * d$x - 0.5 * d$g)))
end <- sample(0:30, n, TRUE)
d$time <- pmin(life, end)
d$event <- as.integer(life <= end)
d$entry <- floor(runif(n) * (d$time + 1)) - 1
d$y <- round(exp(d$x + d$g + rlogis(n)), 1)
d$limit <- ifelse(d$id %% 2 == 0, 0.5, 1.5)
write.csv(d, "simulated.csv", row.names = FALSE, na = "")

at <- c(0, 3, 9)
cox <- function(fit, curves = TRUE) {
  found <- list(coef = coef(fit), se = sqrt(diag(vcov(fit))), loglik = fit$loglik[2])
  if (!curves) return(found)
  curve <- survfit(fit, d[1, ], conf.type = "log-log")
  rows <- summary(curve, times = at, extend = TRUE)
  c(found, list(
    survivor = cbind(rows$surv, rows$lower, rows$upper), median = unlist(quantile(curve, 0.5)),
    martingale = residuals(fit), coefficient_score = residuals(fit, "score"), dfbeta = residuals(fit, "dfbeta"),
    schoenfeld = residuals(fit, "schoenfeld"), scaled_schoenfeld = residuals(fit, "scaledsch")
  ))
}
ordinal <- function(fit) {
  slopes <- c("x", "g")
  list(coef = coef(fit)[slopes], se = sqrt(diag(vcov(fit)))[slopes], loglik = as.numeric(logLik(fit)))
}
found <- list(
  efron = cox(coxph(Surv(time, event) ~ x + g, d)),
  breslow = cox(coxph(Surv(time, event) ~ x + g, d, ties = "breslow")),
  strata_entry = cox(coxph(Surv(entry, time, event) ~ x + g + strata(s), d)),
  offset = cox(coxph(Surv(time, event) ~ x + g + offset(o), d), FALSE),
  clusters = cox(coxph(Surv(entry, time, event) ~ x + g + strata(s), d, cluster = id), FALSE),
  sampling = cox(coxph(Surv(entry, time, event) ~ x + g, d, weights = w, id = seq_len(n), robust = TRUE), FALSE),
  counts_breslow = cox(coxph(Surv(time, event) ~ x + g, d, weights = count, ties = "breslow", robust = FALSE), FALSE),
  counts_efron = cox(coxph(Surv(time, event) ~ x + g, d[rep(1:n, d$count), ]), FALSE),
  logit = ordinal(orm(y ~ x + g, d, eps = 1e-10)),
  probit = ordinal(orm(y ~ x + g, d, family = "probit", eps = 1e-10)),
  right = ordinal(orm(Ocens(time, ifelse(event == 1, time, Inf)) ~ x + g, d, eps = 1e-10)),
  # Left censoring is right censoring in a mirror. Half a unit of rounding puts a censored row before the ties at its limit.
  left = ordinal(orm(Ocens(-pmax(y, limit + 0.05), ifelse(y > limit, -y, Inf)) ~ x + g, transform(d, x = -x, g = -g), eps = 1e-10))
)
jsonlite::write_json(found, "recorded.json", digits = I(10), auto_unbox = TRUE)
