#!/usr/bin/env Rscript
# The mixed models of aaii, in glmmTMB. Python calls fit_model(); from R, call study_models() or
# evaluation_model(), or run:   Rscript mixed_models.R results.csv [more.csv ...]
#
# Formulas only ever hold the fixed column names below. Users' names are factor levels, never code.

FEWEST_LEVELS <- 5

# One model. `fixed` are its terms and `random` the columns that get a random intercept.
# Gives the coefficients, the AIC of the model and of its reductions, the overdispersion ratio, and any flags.
fit_model <- function(data, family, fixed, random) {
  flags <- character()
  family_object <- switch(family, beta = glmmTMB::beta_family(), gamma = stats::Gamma(link = "log"),
                          binomial = stats::binomial())
  fit <- function(terms) {
    formula <- stats::reformulate(c("1", terms, sprintf("(1 | %s)", random)), "y")
    glmmTMB::glmmTMB(formula, data = data, family = family_object)
  }
  model <- withCallingHandlers(fit(fixed), warning = function(w) {
    flags <<- c(flags, paste("R warned:", conditionMessage(w)))
    invokeRestart("muffleWarning")
  })
  if (model$fit$convergence != 0 || !isTRUE(model$sdr$pdHess)) flags <- c(flags, "The fit did not converge.")
  deviations <- vapply(glmmTMB::VarCorr(model)$cond, function(v) sqrt(v[1]), 0)
  flags <- c(flags, sprintf("The fit is singular: no variance between levels of %s.", names(which(deviations < 1e-3))))
  levels <- vapply(random, function(name) length(unique(data[[name]])), 0)
  flags <- c(flags, sprintf("Only %d levels of %s: too few to estimate a random effect well.",
                            levels, random)[levels < FEWEST_LEVELS])
  table <- suppressWarnings(summary(model))$coefficients$cond
  reduced <- if (family == "binomial") list() else reductions(fixed)
  aic <- vapply(reduced, function(terms) tryCatch(suppressWarnings(stats::AIC(fit(terms))), error = function(e) NA_real_), 0)
  # glmmTMB's own Pearson residuals leave out the dispersion in some versions.
  mu <- stats::fitted(model)
  variance <- switch(family, beta = mu * (1 - mu) / (1 + stats::sigma(model)), gamma = (mu * stats::sigma(model))^2,
                     binomial = mu * (1 - mu))
  pearson <- sum((data$y - mu)^2 / variance)
  list(term = rownames(table), estimate = unname(table[, 1]), se = unname(table[, 2]), p = unname(table[, 4]),
       aic_terms = vapply(c(list(fixed), reduced), paste, "", collapse = " + "), aic = c(stats::AIC(model), aic),
       overdispersion = pearson / stats::df.residual(model), flags = unique(flags))
}

# Every smaller set of terms in which an interaction keeps both its parts.
reductions <- function(terms) {
  subsets <- unlist(lapply(rev(seq_along(terms) - 1), function(n) utils::combn(terms, n, simplify = FALSE)),
                    recursive = FALSE)
  Filter(function(kept) all(unlist(strsplit(kept, ":", fixed = TRUE)) %in% kept), subsets)
}

# A beta family cannot take an AUC of 0 or 1, so if there is one all are drawn towards a half by one test clip's
# worth. A gamma family cannot take an RMSE of 0, which becomes half the smallest other.
inside_unit_interval <- function(auc, clips) if (any(auc <= 0 | auc >= 1)) (auc * (clips - 1) + 0.5) / clips else auc
above_zero <- function(rmse) ifelse(rmse > 0, rmse, min(rmse[rmse > 0], 1) / 2)

read_aaii <- function(path) {
  utils::read.csv(path, colClasses = "character", na.strings = character(), check.names = FALSE, encoding = "UTF-8")
}

# The models of Stowell and others (2019) that a results.csv can support, named after the paper's tables.
study_models <- function(results) {
  counts <- results[results$test == "foreground" & results$metric == "clips", ]
  counts <- counts[!duplicated(counts$scenario), ]
  results$y <- as.numeric(results$value)
  results <- results[is.finite(results$y), ]
  results$clips <- as.numeric(counts$value[match(results$scenario, counts$scenario)])
  results$clips[is.na(results$clips)] <- 1000
  spelt <- sub("paper-improved", "paper-learnt-aug", sub("paper-basic", "paper-mel", results$recipe))
  results$learnt <- as.numeric(grepl("-learnt", spelt))
  results$mixing <- as.numeric(grepl("-aug", spelt))
  results$background_class <- as.numeric(grepl("-exbg", spelt))
  results$improved <- results$learnt
  results$probe <- as.numeric(results$test != "foreground")
  grid <- grepl("^paper-(mel|learnt)", spelt)
  pair <- spelt %in% c("paper-mel", "paper-learnt-aug")
  factors <- c("learnt", "mixing", "background_class")
  interaction <- c("improved", "probe", "improved:probe")
  auc <- results$metric == "auc"
  plans <- list(
    "Table 2" = list(grid & auc & results$test == "foreground", "beta", factors),
    "Table 3" = list(grid & results$metric == "rmse" & results$test == "adversarial", "gamma", factors),
    "Table 4" = list(pair & auc & results$test %in% c("foreground", "background"), "beta", interaction),
    "Table 5" = list(pair & auc & results$test %in% c("foreground", "adversarial"), "beta", interaction))
  marks <- lapply(strsplit(as.character(counts$test_clips), " "), unique)
  shared <- if (anyDuplicated(unlist(marks))) "Some scenarios share test clips, so they are not independent."
  fits <- lapply(plans, function(plan) {
    data <- results[plan[[1]], ]
    design <- stats::model.matrix(stats::reformulate(plan[[3]]), data)
    if (length(unique(data$scenario)) < 2 || qr(design)$rank < ncol(design)) return(NULL)
    data$y <- if (plan[[2]] == "beta") inside_unit_interval(data$y, data$clips) else above_zero(data$y)
    fit <- fit_model(data, plan[[2]], plan[[3]], "scenario")
    fit$flags <- c(fit$flags, shared)
    fit
  })
  Filter(Negate(is.null), fits)
}

# Whether each clip was named right, by recipe and test, from a predictions.csv.
evaluation_model <- function(predictions) {
  data <- predictions[predictions$test %in% c("foreground", "background", "adversarial"), ]
  data$y <- as.numeric(data$individual == data$best_match)
  data$animal <- data$individual
  data$encounter <- ifelse(data$encounter == "", paste(data$path, data$start, data$channel), data$encounter)
  data$recipe <- factor(data$recipe, unique(data$recipe))
  data$test <- factor(data$test, unique(data$test))
  terms <- c("recipe", "test")[c(nlevels(data$recipe), nlevels(data$test)) > 1]
  fit <- fit_model(data, "binomial", c(terms, if (length(terms) == 2) "recipe:test"), c("animal", "encounter"))
  if (any(tapply(data$y, list(data$recipe, data$test), mean) %in% c(0, 1))) {
    fit$flags <- c(fit$flags, "A recipe is always right or always wrong in a test, so its effect has no finite estimate.")
  }
  fit
}

# A fit as a data frame with 95% intervals. A flagged fit shows no plain p-value.
as_table <- function(fit) {
  half <- stats::qnorm(0.975) * fit$se
  p <- format.pval(fit$p, digits = 2)
  data.frame(term = fit$term, estimate = fit$estimate, ci_low = fit$estimate - half, ci_high = fit$estimate + half,
             p = if (length(fit$flags)) paste0("(", p, ", flagged)") else p)
}

if (sys.nframe() == 0) {
  paths <- commandArgs(trailingOnly = TRUE)
  if (!length(paths)) stop("Usage: Rscript mixed_models.R results.csv [more.csv ...], or one predictions.csv", call. = FALSE)
  table <- do.call(rbind, lapply(paths, read_aaii))
  fits <- if ("best_match" %in% names(table)) list(Correctness = evaluation_model(table)) else study_models(table)
  if (!length(fits)) stop("These results hold too few scenarios or recipes. For one evaluation, give its predictions.csv.", call. = FALSE)
  for (name in names(fits)) {
    cat("\n", name, "\n", sep = "")
    print(as_table(fits[[name]]), row.names = FALSE, digits = 4)
    cat(sprintf("AIC %.1f: %s\n", fits[[name]]$aic, sub("^$", "intercept only", fits[[name]]$aic_terms)), sep = "")
    cat(sprintf("Overdispersion ratio %.2f\n", fits[[name]]$overdispersion))
    cat(sprintf("Flag: %s\n", fits[[name]]$flags), sep = "")
  }
}
