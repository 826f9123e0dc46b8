//! The pages of queues, cohorts and workloads, and the ways between them.

use podgate_e2e::*;

use crate::browser::Browser;
use crate::serve;

/// The elements that reach past the window, or whose own content is cut off.
const CUT_OFF: &str = "[...document.querySelectorAll('body *')].filter(one => one.getBoundingClientRect().right > 390.5 \
     || (one.matches('section') && one.scrollWidth > one.clientWidth)).map(one => one.outerHTML.slice(0, 80))";
const NAMES: &str = "[...document.querySelectorAll('#tree tbody a')].map(link => link.textContent)";

fn link(key: &str, value: &str) -> String {
    format!("a[href$='?{key}={value}']")
}

#[test]
fn queues_cohorts_and_workloads_have_pages_that_fit_a_phone() -> Result<()> {
    shared(async |t| {
        let squad = |number: u32| t.name(&format!("squad-{number}"));
        for number in 1..=60 {
            let queue = Queue::new(
                &format!("squad-{number}"),
                if number == 1 { 800 } else { 0 },
            )
            .cohort("org");
            match number {
                1 | 7 => t.queue(&queue.reclaim("Any")).await?,
                _ => t.apply_queue(&queue).await?,
            };
        }
        t.deployment(&Workload::new("web", "squad-7", 100).replicas(8))
            .await?;
        t.running("web", 8).await?;
        t.pod(&Workload::new("urgent", "squad-1", 800)).await?;
        t.waiting("web", 8, "InsufficientQuota").await?;
        let victims = t.preemptions().await?.remove(0)["spec"]["victims"].take();
        let eighth = victims[7]["pod"]["name"]
            .as_str()
            .context("there are eight")?;

        let (_server, address) = serve(t).await?;
        let page = Browser::open(&format!("http://{address}/?filter={}", t.namespace())).await?;
        page.resize(390, 800).await?;
        let fits = async || {
            assert_eq!(page.evaluate(CUT_OFF).await?, json!([]));
            Result::<()>::Ok(())
        };
        page.click("#orders [data-key='Longest wait']").await?;
        page.shows("#tree tbody tr:nth-child(2)", &squad(7)).await?;
        fits().await?;
        page.type_into("#tree [data-key=Next]", "\n").await?;
        page.shows("#tree nav", "51–61").await?;
        page.shows("#tree tbody tr", &t.name("org")).await?;
        assert_eq!(
            page.evaluate("document.activeElement.textContent").await?,
            "Next"
        );
        page.click("#tree [data-key=Previous]").await?;

        page.click(&link("queue", &squad(1))).await?;
        page.shows("#subject", "reclaimWithinCohort").await?;
        page.shows("#holders", "urgent").await?;
        page.shows("#history figcaption", "cpu").await?;
        let today = "document.querySelector('#history .days div:last-child')";
        assert_says(
            &page.evaluate(&format!("{today}.title")).await?.to_string(),
            &["peak 800m, quota 800m"],
        );
        assert_eq!(
            page.evaluate(&format!("{today}.querySelector('.quota').style.height"))
                .await?,
            "100%"
        );
        page.shows("#preemptions", eighth).await?;
        assert_eq!(
            page.evaluate(NAMES).await?,
            json!([t.name("org"), squad(1)])
        );
        fits().await?;
        page.click(&link("cohort", &t.name("org"))).await?;
        page.shows("#subject h2", "Cohort").await?;
        page.shows("#waiting", "web-").await?;
        fits().await?;

        page.evaluate("document.querySelector('#waiting tbody a').focus()")
            .await?;
        t.pod(&Workload::new("ahead", "squad-7", 100).priority(102))
            .await?;
        page.shows("#waiting tbody tr", "ahead").await?;
        assert_says(
            page.evaluate("document.activeElement.href")
                .await?
                .as_str()
                .unwrap_or_default(),
            &["Deployment%2Fweb"],
        );
        page.click("#waiting a[href$=web]").await?;
        for words in [
            "8 waiting",
            "within its own quota",
            "raise the nominalQuota",
            "InCohortReclamation",
        ] {
            page.shows("#subject", words).await?;
        }
        fits().await?;
        for before in ["Cohort", &squad(1)] {
            page.evaluate("history.back()").await?;
            page.shows("#subject h2", before).await?;
        }

        for (words, list, found) in [
            (eighth, "#preemptions", eighth),
            ("deployment/web", "#waiting", "web-"),
            ("pod/urgent", "#holders", "urgent"),
            ("InCohortReclamation", "#preemptions", eighth),
            (&t.name("default"), "#tree", &squad(1)),
        ] {
            page.go(&format!("http://{address}/")).await?;
            page.type_into("#filter", &format!("{words} {}", t.namespace()))
                .await?;
            page.shows(list, found).await?;
        }
        assert_eq!(page.complaints().await?, json!([]));
        Ok(())
    })
}

#[test]
fn a_workloads_page_gives_the_servers_reason() -> Result<()> {
    shared(async |t| {
        scenarios::an_urgent_pod_whose_victim_cannot_be_evicted(t).await?;
        let (_server, address) = serve(t).await?;
        let page = Browser::open(&format!(
            "http://{address}/?workload={}/Pod/urgent",
            t.namespace()
        ))
        .await?;
        page.shows("#subject", "waits: BlockedByBudget").await?;
        page.shows("#subject", "loosen").await?;
        page.shows("#waiting", "nobody leaves").await
    })
}
