\name{coef.fereg}
\alias{coef.fereg}
\alias{vcov.fereg}
\alias{confint.fereg}
\alias{nobs.fereg}
\alias{df.residual.fereg}
\alias{residuals.fereg}
\alias{fitted.fereg}
\alias{print.fereg}
\alias{summary.fereg}
\alias{tidy.fereg}
\alias{glance.fereg}
\title{The Parts of a Fit}
\description{
R's generics for a fit. \code{tidy} and \code{glance} are those of \pkg{generics} and \pkg{broom}, through
which \pkg{modelsummary} reads a fit. None computes anything, so other standard errors or another level of
confidence need another call of \code{\link{fereg}}.
}
\usage{
\method{coef}{fereg}(object, ...)
\method{vcov}{fereg}(object, ...)
\method{confint}{fereg}(object, parm, level = NULL, ...)
\method{nobs}{fereg}(object, ...)
\method{df.residual}{fereg}(object, ...)
\method{residuals}{fereg}(object, na.rm = FALSE, ...)
\method{fitted}{fereg}(object, na.rm = FALSE, ...)
\method{print}{fereg}(x, ...)
\method{summary}{fereg}(object, ...)
\method{tidy}{fereg}(x, conf.int = TRUE, conf.level = NULL, ...)
\method{glance}{fereg}(x, ...)
}
\arguments{
\item{object, x}{A fit.}
\item{parm}{The names or numbers of some terms.}
\item{level, conf.level}{If given, it must be the fit's own, as a fraction.}
\item{na.rm}{Whether to leave out the rows that the model did not use. Otherwise there is a value for each row
  of the data, and those rows have \code{NA}.}
\item{conf.int}{Whether to give the intervals.}
\item{...}{For \code{print}, the options of \code{\link{fereg_table}}.}
}
\value{
As for \code{\link{lm}}. Residuals are the outcome less the fitted value. \code{df.residual} gives the degrees
of freedom of the t statistics, and \code{Inf} for z statistics.
}
\examples{
fit <- fereg(weight ~ Time | Chick, ChickWeight, cluster = ~Chick, level = 90)
confint(fit)
coef(summary(fit))
}
